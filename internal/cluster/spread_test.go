package cluster

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// grow starts a calm world's nodes in groups, each once the last has settled. A node's zone
// is a letter, or a space for none.
func grow(t *testing.T, groups ...string) *world {
	var zones []rune
	for _, group := range groups {
		zones = append(zones, []rune(group)...)
	}
	w := newWorld(len(zones), len(zones))
	w.isCalm = true
	for i, n := range w.nodes {
		n.frozen = time.Hour
		if zones[i] != ' ' {
			n.zone = string(zones[i])
		}
	}
	next := 0
	for _, group := range groups {
		for _, n := range w.nodes[next : next+len(group)] {
			n.frozen = 0
		}
		next += len(group)
		require.True(t, w.runFor(30*time.Second).IsSettled(), "%q", groups)
	}
	return w
}

func TestAnyTwoNodesShareAsFewPartitionsHoweverTheClusterGrew(t *testing.T) {
	for _, groups := range [][]string{{"     "}, {"   ", "  "}, {" ", " ", " ", " ", " "}, {"  ", "     "}, {"aaa", "aa"}} {
		s := grow(t, groups...).latest()
		shared := map[pair]int{}
		for _, p := range s.Partitions {
			shared[pair{min(p.Primary, p.Replica.Member), max(p.Primary, p.Replica.Member)}]++
		}
		n := len(s.Members)
		require.Len(t, shared, n*(n-1)/2)
		for _, count := range shared {
			assert.InDelta(t, Partitions/float64(len(shared)), count, 2, "%q", groups)
		}
	}
}

func TestTheLossOfAWholeZoneLeavesEveryPartitionServed(t *testing.T) {
	for _, groups := range [][]string{{"abc"}, {"aabbcc"}, {"abc", "aa", "b"}, {"aa", "b", "ccb"}, {"aabbc"}, {"abcd", "abcd", "abcd"}} {
		w := grow(t, groups...)
		s := w.latest()
		assert.Equal(t, Health{}, s.Health(), "%q", groups)
		for name := range s.Members {
			primaries, _ := s.Holdings(name)
			assert.LessOrEqual(t, math.Abs(float64(primaries)-Partitions/float64(len(s.Members))), 2.0, "%q", groups)
		}

		first := len(w.states)
		for _, n := range w.nodes {
			if n.zone == "a" {
				n.frozen = time.Hour
			}
		}
		assert.Equal(t, Health{}, w.runFor(20*time.Second).Health(), "%q", groups)
		for _, n := range w.nodes {
			if n.zone == "a" {
				w.restart(n, false)
			}
		}
		assert.True(t, w.runFor(30*time.Second).IsSettled(), "%q", groups)
		for _, s := range w.states[first:] {
			require.Zero(t, s.Health().InOneZone, "%q, even for a moment", groups)
		}
	}
}

func TestVotesAreSpreadOverTheZones(t *testing.T) {
	s := &State{Members: map[string]Member{}}
	for _, zone := range []string{"a", "b", "c"} {
		for i := range 3 {
			s.Members[fmt.Sprint(zone, i)] = Member{IsUp: true, Description: Description{Zone: zone}}
		}
	}
	spare := []string{"b2", "c0", "c1"}
	assert.Equal(t, "a1", s.overRepresented(spare, []string{"a0", "a1", "a2", "b0", "b1"}, "a0"))
	assert.Equal(t, "c0", s.leastRepresented(spare, []string{"a0", "a2", "b0", "b1"}))
	assert.Empty(t, s.overRepresented([]string{"a1", "b2", "c1"}, []string{"a0", "a2", "b0", "b1", "c0"}, "a0"))
}

func TestANodeThatReturnsGetsItsOwnPartitionsBack(t *testing.T) {
	owners := func(s *State) (names []string) {
		for _, p := range s.Partitions {
			names = append(names, p.Primary)
		}
		return names
	}
	for _, groups := range [][]string{{"   "}, {"   ", "  "}, {"abc"}, {"aabbcc"}} {
		w := grow(t, groups...)
		before := owners(w.latest())
		for i, n := range w.nodes {
			if i%2 == 0 {
				w.send(n, command{Leave: true})
			} else {
				n.frozen = time.Hour
			}
			require.NotContains(t, owners(w.runFor(20*time.Second)), n.self.Member)
			w.restart(n, false)
			require.True(t, w.runFor(20*time.Second).IsSettled(), "%q", groups)
			require.Equal(t, before, owners(w.latest()), "%q, node %d", groups, i)
		}
	}
}
