package cluster

import (
	"maps"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// DefaultLease is how long a node may decide after it sent a renewal that it has
// seen committed. The other timings are parts of it.
const DefaultLease = 2 * time.Second

func renewalInterval(lease time.Duration) time.Duration { return lease / 5 }

// silenceFor allows for clocks that run at rates up to a tenth apart.
func silenceFor(lease time.Duration) time.Duration { return lease + lease/10 }

// electionTimeout lets a leader be replaced, at the second try, before the other
// nodes' leases end.
func electionTimeout(lease time.Duration) time.Duration { return lease / 10 }

func micros(d time.Duration) algorithms.Micros { return algorithms.Micros(d.Microseconds()) }

// leaseEnd returns until when a command that a node has just applied lets it
// decide, or 0. Having applied it, the node knows of all that it lost before.
func leaseEnd(c *command, self run, after *State) algorithms.Micros {
	if c.Renew == nil || c.From != self || !after.isCurrent(self) {
		return 0
	}
	return algorithms.Micros(c.Renew.Sent) + micros(after.Members[self.Member].Lease)
}

// sightings is when a node first saw each member's last renewal, which was after
// that was sent.
type sightings map[string]sighting

type sighting struct {
	renewal uint64
	at      time.Duration
}

// expiries notes the state's renewals, and returns those that have run out. Now is
// any monotonic time.
func (seen sightings) expiries(s *State, now time.Duration) (due []expiry) {
	maps.DeleteFunc(seen, func(name string, last sighting) bool { return s.Members[name].Renewal != last.renewal })
	for _, name := range s.Names() {
		m := s.Members[name]
		if last, ok := seen[name]; !ok {
			seen[name] = sighting{m.Renewal, now}
		} else if m.IsUp && now-last.at >= silenceFor(m.Lease) {
			due = append(due, expiry{name, m.Renewal})
		}
	}
	return due
}
