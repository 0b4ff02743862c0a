package algorithms

import "math/bits"

// The functions here are short ways to the usual answer: a plain spend that is allowed. In
// any other case they report false and change nothing. A property test holds them to the
// general functions.

func trySpend(state *State, rule *Rule, call *Call, now Micros, d *Decision) (ok bool) {
	if call.Mode != Spend || call.Peek || call.Cost.isZero() {
		return false
	}
	switch rule.Algorithm {
	case Token:
		ok = spendTokens(state, rule, call.Cost, now, d)
	case SWC:
		ok = spendCounter(state, rule, call.Cost.whole, now, d)
	case Fixed:
		ok = spendFixed(state, rule, call.Cost.whole, now, d)
	}
	if ok {
		d.Granted, d.Limit, d.WaitMs, d.Changed, state.Time = 1, rule.Limit.whole, 0, true, now
	}
	return ok
}

func spendTokens(state *State, rule *Rule, cost Amount, now Micros, d *Decision) bool {
	capacity, rate := rule.Limit, rule.Rate
	const maxWhole = 1 << 32 // so that billionths fit in a word
	if uint64(capacity.whole|cost.whole) >= maxWhole || uint(rate.exponent+63) > 126 {
		return false
	}
	down, up := uint(max(0, -rate.exponent)), uint(max(0, rate.exponent))
	flow := product(rate.mantissa, uint64(now-state.Time))
	if flow.hi>>1>>((63-up)&63) != 0 {
		return false
	}
	flow = flow.plus(wide(1<<(down&63) - 1)).right(down).left(up)
	level := storedLevel(state).minus(flow).plus(wide(uint64(cost.whole*nanosPerUnit + cost.nanos)).left(quantumBits))
	room := wide(uint64(capacity.whole*nanosPerUnit + capacity.nanos)).left(quantumBits)
	owed := level.minus(wide(1))
	if room.less(level) || owed.hi>>1>>((63-down)&63) != 0 {
		return false
	}
	owed = owed.left(down).right(up)
	if owed.hi >= rate.mantissa>>2 { // the wait is too long to count
		return false
	}
	untilFull, _ := bits.Div64(owed.hi, owed.lo, rate.mantissa)
	state.Words[0], state.Words[1] = level.hi, level.lo
	d.Remaining, d.ResetMs = int64(room.minus(level).right(quantumBits).lo/nanosPerUnit), int64(untilFull/uint64(Millisecond))+1
	return true
}

func spendCounter(state *State, rule *Rule, cost int64, now Micros, d *Decision) bool {
	c := openCounter(state, rule, now)
	left := rule.Limit.whole - c.used() - cost
	if left < 0 || cost == 0 {
		return false
	}
	c.current += cost
	c.save(state)
	d.Remaining, d.ResetMs = left, (c.left + c.length - c.overlap(c.current, 0)).ceilMs()
	return true
}

func spendFixed(state *State, rule *Rule, cost int64, now Micros, d *Decision) bool {
	w := openFixed(state, rule, now)
	w.count += cost
	if w.count > rule.Limit.whole || cost == 0 {
		return false
	}
	w.save(state)
	d.Remaining, d.ResetMs = rule.Limit.whole-w.count, (w.end - now).ceilMs()
	return true
}
