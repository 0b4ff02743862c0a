package algorithms

// window is a key's whole-number count at one moment. Its three kinds differ
// only in how the count falls with time.
//
// It is a constraint, not a value, so that deciding allocates nothing. Four
// words is the most that the compiler keeps in registers, so it pays to stay there.
type window[W any] interface {
	// used returns the units that count against the limit.
	used() int64
	// until returns how long it takes for used to fall to count or below.
	until(count int64) Micros
	// spend adds n units, saturating at maxSpent.
	spend(n int64, j *Journal) W
	// refund takes back up to n units spent age ago, and reports if it took any.
	refund(n int64, age Micros, j *Journal) (W, bool)
	save(*State)
}

func decideWindow[W window[W]](w W, state *State, call *Call, d *Decision) {
	limit, used := d.Limit, w.used()
	d.Granted = 1

	switch requested := call.requested(limit - used); {
	case requested.isZero():
	case call.Mode == Refund:
		if !call.Peek {
			w, d.Changed = w.refund(requested.whole, call.Age, call.Journal)
		}
	case call.Mode == AtLeast:
		if !call.Peek && used < requested.whole {
			w, d.Changed = w.spend(requested.whole-used, call.Journal), true
		}
	case call.Mode == Force || used+requested.whole <= limit:
		d.Granted = call.granted(requested)
		if !call.Peek {
			w, d.Changed = w.spend(requested.whole, call.Journal), true
			if used+requested.whole > maxSpent {
				call.Uncounted = Units(used + requested.whole - w.used())
			}
		}
	case requested.whole > limit:
		d.Granted, d.WaitMs = 0, Never
	default:
		d.Granted, d.WaitMs = 0, w.until(limit-requested.whole).ceilMs()
	}

	if d.Changed {
		w.save(state)
		used = w.used()
	}
	d.Remaining, d.ResetMs = max(0, limit-used), w.until(0).ceilMs()
}
