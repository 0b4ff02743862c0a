package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxLosses is how many the state remembers one by one.
const maxLosses = 8

// Extent counts partitions that have lost All of their keys, and those that have gone back
// to an older copy, and so lost whatever was Recent.
type Extent struct{ All, Recent int }

// Loss is an event after which the cluster had no up-to-date copy of some partitions.
type Loss struct {
	Member, Cause string
	At            time.Time
	Extent
}

// String describes it for people.
func (l Loss) String() string {
	var effects []string
	if l.All > 0 {
		effects = append(effects, fmt.Sprintf("%d partitions lost all of their keys", l.All))
	}
	if l.Recent > 0 {
		effects = append(effects, fmt.Sprintf("%d partitions went back to an older copy, and lost any changes made since", l.Recent))
	}
	return fmt.Sprintf("At %s the node %s %s: %s.", l.At.UTC().Format(time.RFC3339), l.Member, l.Cause, strings.Join(effects, "; "))
}

// addTakeover counts a partition that is given to a member which does not follow it.
func (l *Loss) addTakeover(p *Partition, by string) {
	switch {
	case p.Primary == "": // of a new cluster
		return
	case p.Former.Member == by:
		l.Recent++
	default:
		l.All++
	}
	l.Member, l.Cause = p.Primary, "was removed while it was down"
}

func (s *State) recordLoss(l Loss) {
	if l.Extent == (Extent{}) || s.isOriginal() {
		return
	}
	s.Lost = Extent{All: s.Lost.All + l.All, Recent: s.Lost.Recent + l.Recent}
	s.Losses = append(slices.Clip(s.Losses[max(0, len(s.Losses)+1-maxLosses):]), l)
}

// retireReplica drops a replica that can no longer follow. It keeps what it has.
func (s *State) retireReplica(p *Partition) {
	if !s.isOriginal() {
		p.Former = Former{p.Replica.Member, s.Members[p.Replica.Member].Renewal}
	}
	p.dropReplica()
}

// distrust is for a member whose copies are whole only up to an index, or with 0 are gone.
// Each of its partitions goes to whoever has the latest copy, whether or not that is up.
func (s *State) distrust(member string, asOf uint64) (lost Extent) {
	var own Former
	if asOf > 0 {
		own = Former{member, asOf}
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if p.Learner.Member == member {
			p.Learner = Copy{}
		}
		switch {
		case p.Replica.Member == member:
			p.dropReplica()
			p.Former = own
		case p.Former.Member == member && p.Former.AsOf > asOf:
			p.Former = own
		case p.Primary != member:
		case p.Replica.Member != "":
			p.promote(Copy{}, false)
			p.Former = own
		case p.Former.AsOf > asOf:
			*p = Partition{Primary: p.Former.Member, Epoch: p.Epoch + 1, Former: own}
			lost.Recent++
		case asOf > 0:
			lost.Recent++
		default:
			lost.All++
		}
	}
	return lost
}
