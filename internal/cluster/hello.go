package cluster

import "time"

// hello takes in a new member, or a new run of an old one. A directory has one
// process at a time, so with the same disk the old run is over, lease or not.
func (s *State) hello(who run, h *hello, at time.Time) error {
	old, isKnown := s.Members[who.Member]
	switch {
	case max(firstProtocol, h.Description.Speaks) < s.InForce():
		return errOldRelease
	case !isKnown && h.WasMember && s.ID != 0:
		return ErrNotMember
	case isKnown && old.Run == who.Run:
		return nil
	case isKnown && old.Disk == h.Disk && h.Start <= old.Start:
		return errStaleRun
	case isKnown && old.Disk != h.Disk && old.IsUp:
		return errAddressInUse
	}
	m := Member{
		ClientAddr: h.ClientAddr, IP: h.IP, Disk: h.Disk, Start: h.Start, Run: who.Run, Renewal: s.Index, Lease: h.Lease,
		IsUp: true, IsRemoved: old.IsRemoved, Offered: old.Offered,
	}
	if !s.isOriginal() {
		m.Description = h.Description
	}
	s.Members[who.Member] = m

	s.breakStreamsOf(who.Member)
	switch {
	case old.Disk != h.Disk:
		s.recordLoss(Loss{Member: who.Member, Cause: "came back with an empty or damaged directory", At: at, Extent: s.distrust(who.Member, 0)})
	case h.LogIndex != 0 && h.LogIndex < old.Applied:
		s.recordLoss(Loss{Member: who.Member, Cause: "came back with an older copy of its directory", At: at, Extent: s.distrust(who.Member, h.LogIndex)})
	case !h.WasClean:
		s.preferReplicasTo(who.Member)
	}
	return nil
}

func (s *State) breakStreamsOf(member string) {
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if !p.isHeldBy(member) {
			continue
		}
		p.Learner, p.IsExact, p.IsMoving = Copy{}, false, false
		if p.Replica.Member != "" {
			p.Replica.Token = s.Index
		}
	}
}

// preferReplicasTo is for after a crash, when a replica knows more. But it may have died
// too, so the member's copy is kept to fall back on.
func (s *State) preferReplicasTo(member string) {
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.Primary == member && p.Replica.Member != "" {
			p.promote(Copy{member, s.Index}, false)
		}
	}
}
