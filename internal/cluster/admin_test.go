package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThereIsUnrestUntilAReturningNodeHasItsShare(t *testing.T) {
	assert.ErrorIs(t, new(State).CheckSettled(), ErrUnformed)
	assert.NoError(t, grow(t, " ").latest().CheckSettled(), "a lone node can have no replica")

	w := grow(t, "   ")
	first, returning := len(w.states), w.nodes[0]
	returning.frozen = w.now + 10*time.Second
	require.NoError(t, w.runFor(9*time.Second).CheckSettled(), "the other two have both copies")
	require.NoError(t, w.runFor(20*time.Second).CheckSettled())
	causes := map[string]bool{}
	for _, s := range w.states[first:] {
		primaries, _ := s.Holdings(returning.self.Member)
		if err := s.CheckSettled(); err != nil {
			causes[err.Error()] = true
		} else {
			require.Zero(t, s.Health())
			require.Equal(t, s.Members[returning.self.Member].IsUp, primaries >= Partitions/3)
		}
	}
	assert.Contains(t, causes, errRebalancing.Error())
	assert.Contains(t, causes, "172 partitions have no replica")
}

func TestPartitionsThatWaitForNodesWhichAreDownAreNoUnrest(t *testing.T) {
	w := grow(t, "     ")
	w.nodes[3].frozen, w.nodes[4].frozen = time.Hour, time.Hour
	s := w.runFor(30 * time.Second)
	require.NotZero(t, s.Health().Unserved)
	assert.NoError(t, s.CheckSettled())
}
