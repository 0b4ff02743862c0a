//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSeveralNodesAreRemovedThroughOneOfThem(t *testing.T) {
	c := startCluster(t)
	asked, other, staying := c.nodes[0], c.nodes[1], c.nodes[2]
	run(t, binary, "cluster", "remove", asked.addr(), other.name, "--cluster-addr", asked.inner)
	status, err := staying.status()
	require.NoError(t, err)
	assert.Equal(t, []string{staying.name}, status.State.Names())
}
