package cluster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/shards"
)

// stopped is a cluster of one partition whose members are all down. Each had applied index 100.
func stopped(p Partition) *State {
	s := &State{ID: 1, Index: 200, Protocol: LatestProtocol, Members: map[string]Member{}, Partitions: []Partition{p}}
	for _, name := range []string{"a", "b", "c"} {
		s.Members[name] = Member{Disk: 1, Start: 1, Applied: 100}
	}
	return s
}

func (s *State) greetedBy(t *testing.T, member string, disk, logIndex uint64) *State {
	h := hello{Disk: disk, Start: 2, WasClean: true, LogIndex: logIndex, Description: Description{Speaks: LatestProtocol}}
	next, err := s.apply(&command{From: run{member, 7}, Hello: &h}, s.Index+1)
	require.NoError(t, err)
	return next
}

func TestAnEmptyOrOlderCopyNeverWinsOverABetterOne(t *testing.T) {
	type arrival struct {
		member         string
		disk, logIndex uint64
	}
	const same, empty = 1, 2
	replicated, formerly := Partition{Primary: "a", Replica: Copy{"b", 5}}, Partition{Primary: "a", Former: Former{"b", 50}}
	for name, c := range map[string]struct {
		Partition
		arrivals []arrival
		primary  string
		lost     Extent
	}{
		"all is well":                   {formerly, []arrival{{"a", same, 150}, {"b", same, 150}}, "a", Extent{}},
		"raft's files alone are gone":   {formerly, []arrival{{"a", same, 0}}, "a", Extent{}},
		"the replica is down":           {replicated, []arrival{{"a", empty, 0}}, "b", Extent{}},
		"only a former copy is left":    {formerly, []arrival{{"a", empty, 0}}, "b", Extent{Recent: 1}},
		"the former copy is lost":       {formerly, []arrival{{"b", empty, 0}, {"a", same, 150}}, "a", Extent{}},
		"both are lost":                 {formerly, []arrival{{"b", empty, 0}, {"a", empty, 0}}, "a", Extent{All: 1}},
		"both are lost, in turn":        {replicated, []arrival{{"a", empty, 0}, {"b", empty, 0}}, "b", Extent{All: 1}},
		"older than the replica":        {replicated, []arrival{{"a", same, 90}}, "b", Extent{}},
		"older than the former copy":    {formerly, []arrival{{"a", same, 40}}, "b", Extent{Recent: 1}},
		"old, but the best that's left": {formerly, []arrival{{"a", same, 60}}, "a", Extent{Recent: 1}},
		"both are old":                  {replicated, []arrival{{"a", same, 90}, {"b", same, 80}}, "a", Extent{Recent: 1}},
		"both are old, the other way":   {replicated, []arrival{{"b", same, 90}, {"a", same, 80}}, "b", Extent{Recent: 1}},
	} {
		s := stopped(c.Partition)
		for _, a := range c.arrivals {
			s = s.greetedBy(t, a.member, a.disk, a.logIndex)
		}
		assert.Equal(t, c.primary, s.Partitions[0].Primary, name)
		assert.Equal(t, c.lost, s.Lost, name)
		assert.Len(t, s.Losses, c.lost.All+c.lost.Recent, name)
	}
}

func TestANodeThatStopsKeepsItsCopyUntilThereIsAnother(t *testing.T) {
	s := stopped(Partition{Primary: "a", Replica: Copy{"b", 5}}).greetedBy(t, "a", 1, 150).greetedBy(t, "b", 1, 150).greetedBy(t, "c", 1, 150)
	s, _ = s.apply(&command{From: run{"b", 7}, Goodbye: true}, s.Index+1)
	assert.True(t, s.Partitions[0].isKeptBy("b"))
	s, _ = s.apply(&command{Rebalance: &rebalance{Version: s.Version, Moves: []move{{Follower: "c"}}}}, s.Index+1)
	assert.True(t, s.Partitions[0].isKeptBy("b"))
	s, _ = s.apply(&command{From: run{"a", 7}, Synced: []report{{0, s.Partitions[0].Learner}}}, s.Index+1)
	assert.False(t, s.Partitions[0].isKeptBy("b"))
}

func TestNothingNewEntersTheStateUnderTheFirstProtocol(t *testing.T) {
	w := newWorld(1, 4)
	w.upgradeAt, w.nodes[0].zone = 1<<62, "a"
	w.runFor(1200 * tick)
	for _, s := range w.states {
		if s.Version != s.Index {
			continue
		}
		encoded, err := json.Marshal(s)
		require.NoError(t, err)
		for _, field := range []string{"Protocol", "Lost", "Losses", "Former", "Applied", "Speaks", "Zone"} {
			require.NotContains(t, string(encoded), `"`+field+`"`)
		}
	}
	s := w.latest()
	_, err := s.apply(&command{Protocol: secondProtocol, Describe: new(Description)}, s.Index+1)
	assert.ErrorIs(t, err, shards.ErrNotUpgraded)
}

func TestAnUpgradedClusterLetsInNoOlderRelease(t *testing.T) {
	s := stopped(Partition{Primary: "a"})
	_, err := s.apply(&command{From: run{"a", 7}, Hello: &hello{Disk: 1, Start: 2}}, s.Index+1)
	assert.ErrorIs(t, err, errOldRelease)

	s.Protocol, s.Version = 0, 150
	s, _ = s.apply(&command{Upgrade: &upgrade{Version: 149, To: LatestProtocol}}, s.Index+1)
	assert.False(t, s.IsUpgraded(), "a member may have joined since they were asked")
}
