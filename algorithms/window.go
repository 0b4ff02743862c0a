package algorithms

// window is a key's whole-number count at one moment. Its three kinds differ
// only in how the count falls with time.
//
// It is a constraint, not a value, so that deciding allocates nothing. Four
// words is the most that the compiler keeps in registers, so it pays to stay there.
type window[W any] interface {
	// until returns how long it takes for the units that count to fall to count or below.
	until(count int64) Micros
	// spend adds n units, saturating at maxSpent. It saves them, and returns the units that then count.
	spend(s *State, n int64, j *Journal) (_ W, used int64)
	// refund takes back up to n units spent age ago. If it took any, it saves that and reports true.
	refund(s *State, n int64, age Micros, j *Journal) (_ W, used int64, took bool)
}

// decideWindow takes the units that count against the limit.
func decideWindow[W window[W]](w W, used int64, state *State, call *Call, d *Decision) {
	limit := d.Limit
	d.Granted = 1

	switch requested := call.requested(limit - used); {
	case requested.isZero():
	case call.Mode == Refund:
		if !call.Peek {
			w, used, d.Changed = w.refund(state, requested.whole, call.Age, call.Journal)
		}
	case call.Mode == AtLeast:
		if !call.Peek && used < requested.whole {
			w, used = w.spend(state, requested.whole-used, call.Journal)
			d.Changed = true
		}
	case call.Mode == Force || used+requested.whole <= limit:
		d.Granted = call.granted(requested)
		if !call.Peek {
			wanted := used + requested.whole
			w, used = w.spend(state, requested.whole, call.Journal)
			d.Changed, call.Uncounted = true, Units(wanted-used)
		}
	case requested.whole > limit:
		d.Granted, d.WaitMs = 0, Never
	default:
		d.Granted, d.WaitMs = 0, w.until(limit-requested.whole).CeilMs()
	}
	d.Remaining, d.ResetMs = max(0, limit-used), w.until(0).CeilMs()
}
