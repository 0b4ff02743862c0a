package server

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dependenciesOf(t *testing.T, packages ...string) []string {
	output, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
	require.NoError(t, err)
	return strings.Fields(string(output))
}

func TestImportingAddsNoProfilesOrTracesToAProgram(t *testing.T) {
	all := dependenciesOf(t, ".", "../client", "../shards", "../expiry", "../algorithms")
	assert.Contains(t, all, "net/http")
	assert.NotContains(t, all, "net/http/pprof")
	assert.NotContains(t, all, "golang.org/x/net/trace", "which gRPC imports")
}

func TestOnlyItsFrontEndKnowsRESP(t *testing.T) {
	const resp = "github.com/rlserver/rlserver/internal/base/resp"
	assert.Contains(t, dependenciesOf(t, "../internal/resp/command"), resp)
	assert.NotContains(t, dependenciesOf(t, "../internal/core/engine", "../internal/core/limiter", "../internal/core/policy", "../internal/http/...", "../internal/tools/replay/...", "../internal/envoy"), resp)
}
