package cluster

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rlserver/rlserver/shards"
)

// A command is refused for one of these reasons. They cross the network as text.
var (
	ErrNotMember    = errors.New("not a member of the cluster")
	errStaleRun     = errors.New("another process has taken this node's place")
	errAddressInUse = errors.New("a node with another data directory is still up at this address")
	errLastMember   = errors.New("no other node is up to take its keys")
)

// apply returns the state after a command, which is the same but for its index if
// the command is refused.
func (s *State) apply(c *command, index uint64) (*State, error) {
	next := *s
	next.Index, next.Members = index, maps.Clone(s.Members)
	if m := s.Members[c.From.Member]; c.Renew != nil && m.IsUp && m.Run == c.From.Run {
		m.Renewal, m.Renewals = index, m.Renewals+1
		if !s.isOriginal() {
			m.Applied = max(m.Applied, c.Renew.Applied)
		}
		next.Members[c.From.Member] = m
		return &next, nil
	}
	if c.Rebalance != nil && c.Rebalance.Version != s.Version || c.Upgrade != nil && c.Upgrade.Version != s.Version {
		return &next, nil // it was made for another state
	}
	if next.Members == nil {
		next.Members = map[string]Member{}
	}
	next.Version, next.Partitions = index, slices.Clone(s.Partitions)
	if err := next.change(c); err != nil {
		next = *s
		next.Index = index
		return &next, err
	}
	next.failOver()
	next.noteHomes(s)
	return &next, nil
}

func (s *State) change(c *command) error {
	switch {
	case c.Upgrade != nil:
		s.Protocol = max(s.Protocol, c.Upgrade.To)
	case c.Protocol > s.InForce():
		return shards.ErrNotUpgraded
	case c.Hello != nil:
		return s.hello(c.From, c.Hello, c.at)
	case c.Expire != nil:
		if m, ok := s.Members[c.Expire.Member]; ok && m.Renewal == c.Expire.Renewal {
			m.IsUp = false
			s.Members[c.Expire.Member] = m
		}
	case c.Rebalance != nil:
		s.applyRebalance(c.Rebalance, c.at)
	case c.Remove != "":
		return s.remove(c.Remove)
	case c.Forget != "":
		if s.canForget(c.Forget) {
			delete(s.Members, c.Forget)
			s.distrust(c.Forget, 0)
		}
	default:
		return s.changeOwn(c)
	}
	return nil
}

// changeOwn takes what a member says of itself and its partitions.
func (s *State) changeOwn(c *command) error {
	name := c.From.Member
	m, ok := s.Members[name]
	if !ok {
		return ErrNotMember
	} else if m.Run != c.From.Run {
		return errStaleRun
	}
	switch {
	case c.Renew != nil:
		m.IsUp, m.Renewal = true, s.Index
	case c.Leave:
		m.IsLeaving = true
	case c.Goodbye:
		m.IsUp, m.Run = false, 0 // so that a renewal that is still on its way is refused
		s.dropCopiesOn(name)
	case c.Offer != nil:
		if s.isSupersededBy(c.Offer, m) {
			s.Policies = Policies{c.Offer.Text, name, c.Offer.Modified}
		}
		m.Offered = c.Offer.Digest
	case c.Describe != nil:
		m.Description = *c.Describe
	case c.SetPolicies != nil:
		s.Policies = *c.SetPolicies
	case c.EditLibraries != nil:
		return s.editLibraries(c.EditLibraries)
	case c.FlushScripts:
		s.Scripts, s.ScriptFlushes = nil, s.ScriptFlushes+1
	case c.LoadScript != nil:
		if !s.hasScript(*c.LoadScript) {
			s.Scripts = append(slices.Clip(s.Scripts), *c.LoadScript)
		}
	default:
		s.takeReports(name, c)
	}
	s.Members[name] = m
	return nil
}

// isSupersededBy reports whether a member's file is the one that changed last. A
// newcomer's has not changed: it is only different.
func (s *State) isSupersededBy(o *offer, m Member) bool {
	isNewcomer := m.Offered == "" && m.Start == 1
	return s.Policies.Text == nil || m.Offered != o.Digest && (o.IsLive || !isNewcomer && o.Modified.After(s.Policies.Modified))
}

func (s *State) hasScript(source []byte) bool {
	return slices.ContainsFunc(s.Scripts, func(known []byte) bool { return bytes.Equal(known, source) })
}

// failOver gives each partition whose primary has no lease to its replica. That may
// have died at the same moment, so the old primary is kept to fall back on, until the
// new one reports it.
func (s *State) failOver() {
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if !s.Members[p.Learner.Member].IsUp || !s.Members[p.Primary].IsUp {
			p.Learner = Copy{}
		}
		if !s.Members[p.Primary].IsUp && s.Members[p.Replica.Member].IsUp {
			p.promote(Copy{p.Primary, s.Index}, false)
		}
	}
}

func (s *State) dropCopiesOn(member string) {
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if p.Replica.Member == member {
			s.retireReplica(p)
		} else if p.Learner.Member == member {
			p.Learner = Copy{}
		}
	}
}

// takeReports acts on what a primary says of its streams.
func (s *State) takeReports(primary string, c *command) {
	each := func(reports []report, act func(p *Partition, of Copy)) {
		for _, r := range reports {
			if int(r.Partition) < len(s.Partitions) && s.Partitions[r.Partition].Primary == primary {
				act(&s.Partitions[r.Partition], r.Copy)
			}
		}
	}
	each(c.Broken, func(p *Partition, of Copy) {
		if p.Replica == of {
			s.retireReplica(p)
		} else if p.Learner == of {
			p.Learner = Copy{}
		}
	})
	each(c.Synced, func(p *Partition, of Copy) {
		if p.Learner == of {
			p.dropReplica()
			p.Replica, p.Learner, p.Former = of, Copy{}, Former{}
		}
	})
	each(c.Drained, func(p *Partition, of Copy) {
		if p.Replica == of && p.IsMoving && s.Members[of.Member].IsUp {
			p.promote(Copy{primary, s.Index}, true)
		} else if p.Replica == of {
			s.retireReplica(p)
		}
	})
}

// applyRebalance makes the moves that the leader has chosen.
func (s *State) applyRebalance(r *rebalance, at time.Time) {
	if s.ID == 0 {
		s.ID, s.Partitions = r.ID, make([]Partition, Partitions)
	}
	loss := Loss{At: at}
	for _, move := range r.Moves {
		p := &s.Partitions[move.Partition]
		switch {
		case move.Primary != "":
			loss.addTakeover(p, move.Primary)
			*p = Partition{Primary: move.Primary, Epoch: p.Epoch + 1}
			if move.Follower != "" { // of a new cluster, in which all are empty
				p.Replica, p.IsExact = Copy{move.Follower, s.Index}, true
			}
		case move.Follower != "":
			p.Learner = Copy{move.Follower, s.Index}
		default:
			p.IsMoving = true
		}
	}
	s.recordLoss(loss)
}

func (s *State) remove(name string) error {
	m, ok := s.Members[name]
	if !ok {
		return ErrNotMember
	} else if !slices.ContainsFunc(s.eligible(), func(other string) bool { return other != name }) {
		return errLastMember
	}
	m.IsRemoved = true
	s.Members[name] = m
	return nil
}

// canForget reports whether a member has been removed, and is needed no more.
func (s *State) canForget(name string) bool {
	return s.Members[name].IsRemoved && s.isRelieved(name)
}

// isRelieved reports whether a member is primary of nothing, and has no replica that
// another could be given.
func (s *State) isRelieved(name string) bool {
	primaries, replicas := s.Holdings(name)
	return primaries == 0 && (replicas == 0 || len(s.eligible()) < 2 || !s.Members[name].IsUp)
}
