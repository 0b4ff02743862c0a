package algorithms

// bucket is a token or leaky bucket at one moment. Both keep a level, which is
// what was spent and has not yet flowed back, so it outlasts a change of
// capacity or rate.
type bucket struct {
	rate     Rate
	capacity uint128
	stored   uint128 // the level at the last change
	elapsed  Micros  // since then
	level    uint128 // the level now
}

func storedLevel(s *State) uint128 { return uint128{s.Words[0], s.Words[1]} }

func decideBucket(state *State, rule *Rule, call *Call, now Micros, d *Decision) {
	var b bucket
	b.rate, b.capacity = rule.Rate, rule.Limit.inQuanta()
	b.stored, b.elapsed = storedLevel(state), now-state.Time
	if !b.stored.isZero() {
		b.level = b.stored.minus(b.rate.flow(b.elapsed))
	}

	d.Granted = 1
	level := b.level
	switch {
	case call.Cost.isZero():
	case call.Mode == Refund:
		if !exceedsBeyondRounding(b.rate.flow(call.Age), b.capacity, nudgeBits-1) {
			level = level.minus(call.Cost.inQuanta())
		}
	case call.Mode == AtLeast:
		level = level.max(call.Cost.inQuanta().min(b.maxDebt()))
	default:
		requested := call.Cost
		if call.Mode == UpTo {
			requested = call.requested(b.remaining())
		}
		cost := requested.inQuanta()
		raised, allowed := level.plus(cost), true
		if isQueue := rule.Algorithm == Leaky; isQueue || b.capacity.less(raised) {
			allowed, d.WaitMs = b.admit(cost, isQueue, call)
		}
		if !allowed {
			d.Granted = 0
			break
		}
		d.Granted, level = call.granted(requested), raised
		if call.Mode == Force && b.maxDebt().less(level) {
			level, call.Uncounted = b.maxDebt(), amountOfNanos(level.minus(b.maxDebt()).shift(-quantumBits))
		}
	}

	if level != b.level && !call.Peek {
		b.stored, b.elapsed, b.level = level, 0, level
		state.Words[0], state.Words[1], d.Changed = level.hi, level.lo, true
	}
	d.Remaining = b.remaining()
	if !b.level.isZero() {
		d.ResetMs = (b.rate.timeFor(b.stored) - b.elapsed).CeilMs()
	}
}

// admit decides whether a queue, or a bucket that it would overfill, takes a cost, and what wait goes with that.
func (b *bucket) admit(cost uint128, isQueue bool, call *Call) (allowed bool, waitMs int64) {
	var hold, retry Micros
	if isQueue {
		hold = b.until(uint128{})
	}
	switch {
	case call.Mode == Force:
	case b.capacity.less(cost):
		return false, Never
	case call.Mode != Reserve:
		retry = b.until(b.capacity.minus(cost))
	case isQueue:
		retry = max(b.until(b.capacity.minus(cost)), hold-call.MaxWait)
	default:
		hold = b.until(b.capacity.minus(cost))
		retry = max(b.until(Units(maxSpent).inQuanta().minus(cost)), hold-call.MaxWait)
	}
	if retry > 0 {
		return false, retry.CeilMs()
	}
	return true, hold.CeilMs()
}

// until returns how long the level takes to fall to target. It counts from the
// stored level, as a later call will, so that both round alike.
func (b *bucket) until(target uint128) Micros {
	if !target.less(b.level) {
		return 0
	}
	return b.rate.timeFor(b.stored.minus(target)) - b.elapsed
}

func (b *bucket) remaining() int64 { return wholeUnits(b.capacity.minus(b.level)) }

// maxDebt is the highest level that Force reaches. It forgives nothing that
// was spent under other numbers.
func (b *bucket) maxDebt() uint128 {
	return Units(maxSpent).inQuanta().min(b.rate.flow(maxRefill)).max(b.level)
}
