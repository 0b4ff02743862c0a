package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

var seeds = flag.Int("seeds", 40, "how many simulations to run")

const tick = 50 * time.Millisecond

// world stands in for raft with one log. Commands reach it late, twice or never, and
// each node applies it at its own pace. Any node may act as the leader at any time,
// on whatever it has applied.
type world struct {
	random *rand.Rand
	now    time.Duration
	// states[i] follows log[i]; the first of each is empty.
	log      []*command
	states   []*State
	inFlight []delivery
	nodes    []*simulated
	isCalm   bool
	// upgradeAt is until when it keeps to the first protocol.
	upgradeAt time.Duration
}

type delivery struct {
	at time.Duration
	*command
}

type simulated struct {
	self        run
	disk, start uint64
	zone        string
	// Its clock runs at so many percent of the true rate.
	rate     time.Duration
	applied  int
	leaseEnd algorithms.Micros
	seen     sightings
	renewed  time.Duration
	// Until these times it does nothing; it applies nothing; and nothing that it sends arrives.
	frozen, deaf, mute time.Duration
}

func (n *simulated) description() Description {
	return Description{Speaks: LatestProtocol, Zone: n.zone}
}

func (w *world) latest() *State { return w.states[len(w.states)-1] }

func (w *world) runFor(d time.Duration) *State {
	for range d / tick {
		w.step()
	}
	return w.latest()
}

func (w *world) clockOf(n *simulated) time.Duration { return w.now * n.rate / 100 }

func (w *world) chance(oneIn int) bool { return !w.isCalm && w.random.IntN(oneIn) == 0 }

func (w *world) send(from *simulated, c command) {
	for c.From = from.self; w.now >= from.mute && !w.chance(20); {
		delay := time.Duration(w.random.IntN(3)) * tick
		if w.chance(10) {
			delay *= 40
		}
		w.inFlight = append(w.inFlight, delivery{w.now + delay, &c})
		if !w.chance(20) {
			return
		}
	}
}

// restart with a new disk leaves the old process running, as when a machine is replaced
// while it is cut off.
func (w *world) restart(n *simulated, hasNewDisk bool) {
	if hasNewDisk {
		zombie := *n
		w.nodes, n.disk, n.start = append(w.nodes, &zombie), w.random.Uint64(), 0
	}
	*n = simulated{self: run{n.self.Member, w.random.Uint64() | 1}, disk: n.disk, start: n.start + 1, zone: n.zone, rate: n.rate, seen: sightings{}}
}

func (w *world) step() {
	w.now += tick
	w.inFlight = slices.DeleteFunc(w.inFlight, func(d delivery) bool {
		if d.at <= w.now {
			next, _ := w.states[len(w.log)-1].apply(d.command, uint64(len(w.log)))
			w.log, w.states = append(w.log, d.command), append(w.states, next)
		}
		return d.at <= w.now
	})
	for _, n := range w.nodes {
		for _, trouble := range []*time.Duration{&n.frozen, &n.deaf, &n.mute} {
			if w.chance(300) {
				*trouble = w.now + time.Duration(w.random.IntN(120))*tick
			}
		}
		if w.chance(400) {
			w.restart(n, w.chance(4))
		}
		if w.now >= n.frozen {
			w.act(n)
		}
	}
}

func (w *world) act(n *simulated) {
	for w.now >= n.deaf && n.applied < len(w.log)-1 && !w.chance(30) {
		n.applied++
		n.leaseEnd = max(n.leaseEnd, leaseEnd(w.log[n.applied], n.self, w.states[n.applied]))
	}
	s, clock := w.states[n.applied], w.clockOf(n)
	if clock-n.renewed >= renewalInterval(DefaultLease) {
		n.renewed = clock
		if s.isCurrent(n.self) {
			w.send(n, command{Renew: &renewal{Sent: int64(micros(clock))}})
		} else if n.leaseEnd == 0 {
			w.send(n, command{Hello: &hello{Disk: n.disk, Start: n.start, WasClean: w.chance(2), Lease: DefaultLease, Description: n.description()}})
		}
	}
	for _, e := range n.seen.expiries(s, clock) {
		w.send(n, command{Expire: &e})
	}
	if w.random.IntN(8) > 0 {
		return
	}
	switch {
	case !s.isCurrent(n.self) || w.now < w.upgradeAt:
	case !s.IsUpgraded():
		w.send(n, command{Upgrade: &upgrade{Version: s.Version, To: LatestProtocol}})
	case s.Members[n.self.Member].Description != n.description():
		w.send(n, command{Describe: new(n.description())})
	}
	if moves := nextMoves(s); len(moves) > 0 {
		w.send(n, command{Rebalance: &rebalance{Version: s.Version, ID: 1, Moves: moves}})
	}
	w.report(n, s)
	switch other := w.nodes[w.random.IntN(len(w.nodes))].self.Member; {
	case w.chance(100):
		w.send(n, command{Remove: other})
	case s.canForget(other):
		w.send(n, command{Forget: other})
	case w.chance(90):
		w.send(n, command{Leave: true})
	case w.chance(110):
		w.send(n, command{Goodbye: true})
		w.restart(n, false)
	}
}

func (w *world) report(n *simulated, s *State) {
	var synced, broken, drained []report
	for i, p := range s.Partitions {
		switch {
		case s.roleOf(n.self, i) == shards.Following:
		case p.Replica.Member != "" && (w.chance(50) || !s.Members[p.Replica.Member].IsUp):
			broken = append(broken, report{uint8(i), p.Replica})
		case p.IsMoving:
			drained = append(drained, report{uint8(i), p.Replica})
		case p.Learner.Member != "":
			synced = append(synced, report{uint8(i), p.Learner})
		}
	}
	for _, c := range []command{{Synced: synced}, {Broken: broken}, {Drained: drained}} {
		if len(c.Synced)+len(c.Broken)+len(c.Drained) > 0 {
			w.send(n, c)
		}
	}
}

// owners returns the nodes that would decide for a partition now. A frozen one
// counts, as it may wake at any moment.
func (w *world) owners(partition int) (owners []run) {
	for _, n := range w.nodes {
		if micros(w.clockOf(n)) < n.leaseEnd && w.states[n.applied].roleOf(n.self, partition) == shards.Serving {
			owners = append(owners, n.self)
		}
	}
	return owners
}

func newWorld(seed, nodes int) *world {
	w := &world{random: rand.New(rand.NewPCG(uint64(seed), 0)), log: []*command{nil}, states: []*State{{}}}
	for i := range nodes {
		w.nodes = append(w.nodes, &simulated{self: run{Member: fmt.Sprint("node", i)}, disk: w.random.Uint64(), rate: time.Duration(96 + w.random.IntN(9))})
		w.restart(w.nodes[i], false)
	}
	return w
}

func TestAPartitionNeverHasTwoOwners(t *testing.T) {
	var epochs, served, looks uint64
	for seed := range *seeds {
		w := newWorld(seed, 3+seed%4)
		w.upgradeAt = time.Duration(seed%3) * 20 * time.Second
		for range time.Minute / tick {
			w.step()
			for partition := 0; partition < Partitions; partition += 5 {
				owners := w.owners(partition)
				looks++
				served += uint64(len(owners))
				if len(owners) > 1 {
					require.FailNow(t, "two owners", "seed %d, at %v, partition %d: %v", seed, w.now, partition, owners)
				}
			}
		}
		for _, p := range w.latest().Partitions {
			epochs += p.Epoch
			require.NotContains(t, []string{p.Replica.Member, p.Learner.Member, p.Former.Member}, p.Primary)
		}
	}
	assert.Greater(t, served, looks/3, "the partitions were served for much of the time")
	assert.Greater(t, epochs, uint64(3*Partitions**seeds), "and changed hands often")
}

func TestAPartitionWhoseHoldersDieTogetherIsServedWhenEitherIsBack(t *testing.T) {
	for back := range 2 {
		w := newWorld(back, 5)
		w.isCalm = true
		wait := func() Health { return w.runFor(10 * time.Second).Health() }
		wait()
		w.nodes[0].frozen, w.nodes[1].frozen = time.Hour, time.Hour
		require.Positive(t, wait().Unserved)
		w.restart(w.nodes[back], false)
		assert.Equal(t, Health{}, wait())
	}
}

func TestThePoliciesFileThatChangedLastWins(t *testing.T) {
	s := &State{Members: map[string]Member{"a": {Run: 1, Start: 1}, "b": {Run: 1, Start: 1}, "c": {Run: 1, Start: 2}}}
	for _, step := range []struct {
		from, text string
		modified   int64
		isLive     bool
		want       string
	}{
		{"a", "first", 10, false, "first"},
		{"b", "a newcomer's", 20, false, "first"},
		{"a", "edited", 40, true, "edited"},
		{"b", "edited while down, earlier", 30, false, "edited"},
		{"b", "edited while down, later", 50, false, "edited while down, later"},
		{"a", "edited", 60, false, "edited while down, later"},
		{"c", "its first file", 70, false, "its first file"},
	} {
		s, _ = s.apply(&command{From: run{step.from, 1}, Offer: &offer{step.text, []byte(step.text), time.Unix(step.modified, 0), step.isLive}}, s.Index+1)
		assert.Equal(t, step.want, string(s.Policies.Text), step)
	}
}

func TestTheSpreadEvensOutAndThenRests(t *testing.T) {
	for _, size := range []int{2, 3, 4, 7, 20} {
		w := newWorld(size, size)
		w.isCalm = true
		settle := func(up int) {
			s := w.runFor(20 * time.Second)
			require.True(t, s.IsSettled(), "%d of %d nodes", up, size)
			assert.Zero(t, s.Health().Unserved)
			for _, name := range s.eligible() {
				primaries, replicas := s.Holdings(name)
				assert.InDelta(t, Partitions/float64(up), primaries, 0.99)
				if up > 1 {
					assert.InDelta(t, Partitions/float64(up), replicas, 2)
				}
			}
		}
		settle(size)
		w.nodes[0].frozen = time.Hour
		settle(size - 1)
		w.restart(w.nodes[0], false)
		settle(size)
	}
}
