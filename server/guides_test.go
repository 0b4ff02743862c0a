package server

import (
	"cmp"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
)

// The nodes take the examples in turn, so that most are forwarded to the owner of their keys.
// Leases run on the clock that the examples move, so no example may move it by as much as a lease.
func TestTheGuidesExamplesOnACluster(t *testing.T) {
	example := regexp.MustCompile(`(?m)^(?:# (\S+) later\n)?> (.*)\n(.*)$`)
	for _, page := range []string{"clients.md", "limit-an-api.md", "migrating.md", "password-guessing.md", "recipes.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			examples := example.FindAllStringSubmatch(readDoc(t, page), -1)
			require.NotEmpty(t, examples)
			shared := clock.NewFake(testEpoch)
			nodes := startCluster(t, 3, func(_ int, c *Config) { withAllExamples(t)(c) }, func(s *Server) { s.clock = shared })
			for i, e := range examples {
				nodes[i%len(nodes)].play(fmt.Sprintf("+ %s\n%s -> %s", cmp.Or(e[1], "0s"), e[2], e[3]))
			}
		})
	}
}
