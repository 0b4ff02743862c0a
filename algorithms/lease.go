package algorithms

// decideLease caps how many holders there are at once. A holder keeps its place
// until it is released or its lease ends.
func decideLease(state *State, rule *Rule, call *Call, now Micros, d *Decision) {
	leases, _ := state.Object.(*leaseSet)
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
			if leases == nil {
				leases = newLeaseSet()
				state.Object = leases
			}
			leases.grant(call.Holder, now, now+rule.Window, call.Journal)
			held = leases.heldAt(now)
		}
	case limit == 0:
		d.WaitMs = Never
	default:
		d.WaitMs = (leases.nthLatestEnd(limit) - now).ceilMs()
	}

	d.Remaining = max(0, limit-held)
	if held > 0 {
		d.ResetMs = (leases.nthLatestEnd(1) - now).ceilMs()
	}
}
