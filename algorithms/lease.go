package algorithms

// leaseSet is who holds a place, and until when: packedLeases, or a leaseTree.
type leaseSet interface {
	holds(holder []byte, now Micros) bool
	// heldAt counts the leases that end after now.
	heldAt(now Micros) int64
	// nthLatestEnd returns the moment from which fewer than n leases are held.
	nthLatestEnd(n int64) Micros
	// grant makes or renews a lease, and returns the object that then holds the set.
	grant(holder []byte, now, end Micros, j *Journal) Object
	release(holder []byte, now Micros, j *Journal)
}

// leasesIn returns an empty set for the object of a new key.
func leasesIn(object Object) leaseSet {
	switch leases := object.(type) {
	case *Packed:
		return (*packedLeases)(leases)
	case *leaseTree:
		return leases
	}
	return &packedLeases{Algorithm: Lease}
}

// decideLease caps how many holders there are at once. A holder keeps its place
// until it is released or its lease ends.
func decideLease(state *State, rule *Rule, call *Call, now Micros, d *Decision) {
	leases := leasesIn(state.Object)
	limit, held := rule.Limit.whole, leases.heldAt(now)
	holds := leases.holds(call.Holder, now)

	switch {
	case call.Mode == Release && holds:
		d.Granted = 1
		if !call.Peek {
			d.Changed = true
			leases.release(call.Holder, now, call.Journal)
			held--
		}
	case call.Mode == Release:
	case holds || held < limit:
		d.Granted = 1
		if !call.Peek {
			d.Changed = true
			state.Object = leases.grant(call.Holder, now, now+rule.Window, call.Journal)
			leases = leasesIn(state.Object)
			held = leases.heldAt(now)
		}
	case limit == 0:
		d.WaitMs = Never
	default:
		d.WaitMs = (leases.nthLatestEnd(limit) - now).CeilMs()
	}

	d.Remaining = max(0, limit-held)
	if held > 0 {
		d.ResetMs = (leases.nthLatestEnd(1) - now).CeilMs()
	}
}
