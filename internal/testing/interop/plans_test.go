//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestTermsAndUsageSurviveAFailoverAndABackup(t *testing.T) {
	t.Parallel()
	const subjects = 600
	policies, file := filepath.Join(t.TempDir(), "policies.yaml"), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.WriteFile(policies, []byte("p: {limits: {l: {rule: fixed 10 year, durable: true}}, plans: {pro: {l: fixed 100 year}}}"), 0o600))
	c := startCluster(t, "--policies", policies)
	client := c.nodes[0].dial()
	// The calls are in the year 2100, so that no window ends while the test runs.
	var want []string
	for _, command := range []string{"RL.ASSIGN s%d p PLAN pro", "RL.CHECK s%d p 70 AT 4102444800000", "RL.CHECK s%d p 3 AT 4133980800000"} {
		client.Repeat(subjects, command)
	}
	for i := range subjects {
		want = append(want, fmt.Sprintf("s%d,2100-01-01T00:00:00Z,2101-01-01T00:00:00Z,70,100", i), fmt.Sprintf("s%d,2101-01-01T00:00:00Z,2102-01-01T00:00:00Z,3,100", i))
	}
	require.Regexp(t, `^1 15 15 `, client.Do("RL.GRANT granted p l 5 NOTE sorry"))
	expectAll := func(addr string) {
		var rows []string
		for _, previous := range []string{"--previous=true", "--previous=false"} {
			rows = append(rows, strings.Fields(run(t, binary, "usage", "--addr", addr, "--policy", "p", "--limit", "l", previous))[1:]...)
		}
		assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(rows)))
		assert.Regexp(t, `limit 15 .* grants limit l amount 5 .* note sorry`, resptest.Dial(t, addr).Do("RL.INSPECT granted p"))
	}

	c.nodes[0].kill() // at once, since all of that was durable
	c.settle(c.others(c.nodes[0])...)
	expectAll(c.nodes[1].addr())

	run(t, binary, "backup", "--addr", c.nodes[2].addr(), file)
	single := "127.0.0.1:" + startServer(t)
	run(t, binary, "restore", "--addr", single, file)
	expectAll(single)
}
