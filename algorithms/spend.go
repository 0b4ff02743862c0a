package algorithms

import "math/bits"

// TrySpend is a short way to Decide's usual answer: to a call that spends, with no option,
// and is allowed. In any other case, and in some of those, it reports false and changes
// nothing. A property test holds it to the general way.
func TrySpend(state *State, rule *Rule, cost Amount, now Micros, d *Decision) bool {
	switch {
	case cost.isZero() || now < state.Time:
	case rule.Algorithm == Token:
		return spendTokens(state, rule, cost, now, d)
	case rule.Algorithm == SWC:
		return spendCounter(state, rule, cost.whole, now, d)
	case rule.Algorithm == Fixed:
		return spendFixed(state, rule, cost.whole, now, d)
	}
	return false
}

// allow sets what all the short ways' answers share.
func (d *Decision) allow(state *State, rule *Rule, now Micros) bool {
	d.Granted, d.Limit, d.WaitMs, d.Changed, state.Time = 1, rule.Limit.whole, 0, true, now
	return true
}

func spendTokens(state *State, rule *Rule, cost Amount, now Micros, d *Decision) bool {
	// Within these, an amount's billionths fit in a word, and no shift overflows.
	const maxWhole, maxShift, maxElapsed = 1 << 32, 24, 1 << 40
	elapsed, mantissa, exponent := uint64(now-state.Time), rule.Rate.mantissa, rule.Rate.exponent
	if rule.Limit.whole|cost.whole >= maxWhole || exponent > maxShift || exponent < -63 {
		return false
	}
	level, flow := storedLevel(state), product(mantissa, elapsed)
	switch {
	case level.isZero():
	case exponent <= 0:
		level = level.minus(flow.plus(wide(1<<(-exponent&63) - 1)).right(uint(-exponent)))
	case elapsed < maxElapsed:
		level = level.minus(flow.left(uint(exponent)))
	default:
		return false
	}
	level = level.plus(wide(uint64(cost.whole*nanosPerUnit + cost.nanos)).left(quantumBits))
	capacity := wide(uint64(rule.Limit.whole*nanosPerUnit + rule.Limit.nanos)).left(quantumBits)
	if capacity.less(level) {
		return false
	}
	owed := level.minus(wide(1))
	switch {
	case exponent > 0:
		owed = owed.right(uint(exponent))
	case owed.hi >= 1<<61>>(-exponent&63): // the wait may be too long to count
		return false
	default:
		owed = owed.left(uint(-exponent))
	}
	untilFull, _ := bits.Div64(owed.hi, owed.lo, mantissa)
	state.Words[0], state.Words[1] = level.hi, level.lo
	d.Remaining, d.ResetMs = int64(capacity.minus(level).right(quantumBits).lo/nanosPerUnit), int64(untilFull/uint64(Millisecond))+1
	return d.allow(state, rule, now)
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
	return d.allow(state, rule, now)
}

func spendFixed(state *State, rule *Rule, cost int64, now Micros, d *Decision) bool {
	w := openFixed(state, rule, now)
	w.count += cost
	if w.count > rule.Limit.whole || cost == 0 {
		return false
	}
	w.save(state)
	d.Remaining, d.ResetMs = rule.Limit.whole-w.count, (w.end - now).ceilMs()
	return d.allow(state, rule, now)
}
