package limiter_test

import (
	"fmt"
	"math/big"
	"slices"
	"sort"
	"time"
)

// The model is the documented behaviour, written as plainly as possible: exact
// fractions, nothing ever expires, and waits are found by search, not formula.
// Its times are Unix microseconds.

type reply struct{ granted, limit, remaining, waitMs, resetMs int64 }

// meter is one algorithm's record of what was spent.
type meter interface {
	// used returns what counts against the limit at a time.
	used(at int64) *big.Rat
	spend(amount *big.Rat, at int64)
	// refund reports whether it gave anything back.
	refund(amount *big.Rat, age, at int64) bool
}

type modelKey struct {
	meter
	algorithm string
	limit     *big.Rat
	time      int64 // of the last change
	life      int   // counts the times that it has expired
}

type modelCall struct {
	cost *big.Rat
	mode string // "", "MAXWAIT", "FORCE", "REFUND", "UPTO" or "ATLEAST"
	span int64  // the value of MAXWAIT or REFUND
	peek bool
	at   int64
}

func whole(n int64) *big.Rat      { return big.NewRat(n, 1) }
func plus(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }
func mul(a, b *big.Rat) *big.Rat  { return new(big.Rat).Mul(a, b) }
func floor(a *big.Rat) *big.Int   { return new(big.Int).Div(a.Num(), a.Denom()) }
func atMost(a, b *big.Rat) bool   { return a.Cmp(b) <= 0 }

// minus stops at zero.
func minus(a, b *big.Rat) *big.Rat {
	if atMost(a, b) {
		return whole(0)
	}
	return new(big.Rat).Sub(a, b)
}

func least(a, b *big.Rat) *big.Rat {
	if atMost(a, b) {
		return a
	}
	return b
}

var debtCeiling = whole(2e15)

// fewestMs returns the fewest whole ms from at after which holds is true.
func fewestMs(at int64, holds func(at int64) bool) int64 {
	bound := 1
	for !holds(at + 1000*int64(bound-1)) {
		bound *= 16
	}
	return int64(sort.Search(bound, func(ms int) bool { return holds(at + 1000*int64(ms)) }))
}

func (k *modelKey) remaining(at int64) int64 { return floor(minus(k.limit, k.used(at))).Int64() }

func (k *modelKey) decide(c modelCall) reply {
	now := max(c.at, k.time)
	r := reply{granted: 1, limit: floor(k.limit).Int64()}
	cost := c.cost
	if c.mode == "UPTO" {
		cost = least(cost, whole(max(1, k.remaining(now))))
		r.granted = floor(cost).Int64()
	}
	fits := func(at int64) bool { return atMost(plus(k.used(at), cost), k.limit) }
	isEmpty := func(at int64) bool { return k.used(at).Sign() == 0 }
	passes := fits
	switch {
	case c.mode == "FORCE":
		passes = func(int64) bool { return true }
	case c.mode == "MAXWAIT" && k.algorithm == "TOKEN":
		passes = func(at int64) bool { return fits(at+c.span) && atMost(plus(k.used(at), cost), debtCeiling) }
	case c.mode == "MAXWAIT":
		passes = func(at int64) bool { return fits(at) && isEmpty(at+c.span) }
	}

	switch {
	case cost.Sign() == 0:
	case c.mode == "REFUND":
		if k.refund(cost, c.span, now) {
			k.time = now
		}
	case c.mode == "ATLEAST":
		if lacking := minus(cost, k.used(now)); lacking.Sign() > 0 && !c.peek {
			k.spend(lacking, now)
			k.time = now
		}
	case passes(now):
		if k.algorithm == "LEAKY" {
			r.waitMs = fewestMs(now, isEmpty)
		} else if c.mode == "MAXWAIT" {
			r.waitMs = fewestMs(now, fits)
		}
		if !c.peek {
			k.spend(cost, now)
			k.time = now
		}
	case !atMost(cost, k.limit):
		r.granted, r.waitMs = 0, -1
	default:
		r.granted, r.waitMs = 0, fewestMs(now, passes)
	}
	r.remaining, r.resetMs = k.remaining(now), fewestMs(now, isEmpty)
	return r
}

// decideAll returns the binding layer's reply and position.
func decideAll(keys []*modelKey, calls []modelCall) (reply, int) {
	replies := make([]reply, len(keys))
	if calls[0].mode != "REFUND" {
		for i, call := range calls {
			call.peek = true
			replies[i] = keys[i].decide(call)
		}
		binding, longest := 0, uint64(0)
		for i, r := range replies {
			if wait := uint64(r.waitMs); r.granted == 0 && wait > longest { // -1 is the largest
				binding, longest = i+1, wait
			}
		}
		if binding > 0 {
			return replies[binding-1], binding
		}
	}
	for i, call := range calls {
		replies[i] = keys[i].decide(call)
	}
	return bindAllowed(replies, calls)
}

// bindAllowed picks the layer with room for the fewest more such calls.
func bindAllowed(replies []reply, calls []modelCall) (reply, int) {
	var fewest *big.Int
	binding := 1
	for i, call := range calls {
		if call.cost.Sign() == 0 {
			continue
		}
		if left := floor(new(big.Rat).Quo(whole(replies[i].remaining), call.cost)); fewest == nil || left.Cmp(fewest) < 0 {
			binding, fewest = i+1, left
		}
	}
	return replies[binding-1], binding
}

type bucketMeter struct {
	capacity, perMicro, level *big.Rat
	time                      int64
}

func (b *bucketMeter) used(at int64) *big.Rat {
	return minus(b.level, mul(b.perMicro, whole(at-b.time)))
}

func (b *bucketMeter) spend(amount *big.Rat, at int64) {
	century := mul(b.perMicro, whole((100 * 365 * 24 * time.Hour).Microseconds()))
	b.level, b.time = least(plus(b.used(at), amount), least(debtCeiling, century)), at
}

func (b *bucketMeter) refund(amount *big.Rat, age, at int64) bool {
	if b.used(at).Sign() == 0 || !atMost(mul(b.perMicro, whole(age)), b.capacity) {
		return false
	}
	b.level, b.time = minus(b.used(at), amount), at
	return true
}

// tallies are counts by the name of their window.
type tallies map[string]*big.Rat

func (t tallies) of(window string) *big.Rat {
	if count, ok := t[window]; ok {
		return count
	}
	return whole(0)
}

func (t tallies) add(window string, amount *big.Rat) {
	t[window] = least(plus(t.of(window), amount), debtCeiling)
}

func (t tallies) take(window string, amount *big.Rat) bool {
	had := t.of(window)
	t[window] = minus(had, amount)
	return had.Sign() > 0
}

func alignedWindows(length int64) func(int64) string {
	return func(at int64) string { return floor(big.NewRat(at, length)).String() }
}

func calendarWindows(period string, zone *time.Location) func(int64) string {
	return func(at int64) string {
		local := time.UnixMicro(at).In(zone)
		if period == "week" {
			return fmt.Sprint(local.ISOWeek())
		}
		return local.Format(map[string]string{"day": "2006-01-02", "month": "2006-01", "year": "2006"}[period])
	}
}

// cycleWindows names a window after its first date, which it finds by going back a day at a time.
func cycleWindows(isFirst func(date time.Time) bool, zone *time.Location) func(int64) string {
	known := map[time.Time]string{}
	return func(at int64) string {
		year, month, day := time.UnixMicro(at).In(zone).Date()
		today := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		for date := today; known[today] == ""; date = date.AddDate(0, 0, -1) {
			if isFirst(date) {
				known[today] = date.String()
			}
		}
		return known[today]
	}
}

// isDayOrLast reports whether a date is a day of its month, or the last of one that has no such day.
func isDayOrLast(date time.Time, day int) bool {
	return date.Day() == day || date.Day() < day && date.AddDate(0, 0, 1).Day() == 1
}

type fixedMeter struct {
	windowOf func(at int64) string
	counts   tallies
}

func (f *fixedMeter) used(at int64) *big.Rat          { return f.counts.of(f.windowOf(at)) }
func (f *fixedMeter) spend(amount *big.Rat, at int64) { f.counts.add(f.windowOf(at), amount) }

func (f *fixedMeter) refund(amount *big.Rat, age, at int64) bool {
	return f.windowOf(at-age) == f.windowOf(at) && f.counts.take(f.windowOf(at), amount)
}

type fromFirstMeter struct {
	length, start int64
	count         *big.Rat
}

func (f *fromFirstMeter) used(at int64) *big.Rat {
	if at >= f.start+f.length {
		return whole(0)
	}
	return f.count
}

func (f *fromFirstMeter) spend(amount *big.Rat, at int64) {
	used := f.used(at)
	if used.Sign() == 0 {
		f.start = at
	}
	f.count = least(plus(used, amount), debtCeiling)
}

func (f *fromFirstMeter) refund(amount *big.Rat, age, at int64) bool {
	if f.used(at).Sign() == 0 || at-age < f.start {
		return false
	}
	f.count = minus(f.count, amount)
	return true
}

type counterMeter struct {
	fixedMeter
	length int64
}

func (c *counterMeter) used(at int64) *big.Rat {
	weight := minus(whole(1), big.NewRat(at%c.length, c.length))
	estimate := plus(c.fixedMeter.used(at), mul(c.fixedMeter.used(at-c.length), weight))
	return new(big.Rat).SetInt(floor(estimate))
}

func (c *counterMeter) refund(amount *big.Rat, age, at int64) bool {
	then := c.windowOf(at - age)
	return (then == c.windowOf(at) || then == c.windowOf(at-c.length)) && c.counts.take(then, amount)
}

type logMeter struct {
	length  int64
	times   []int64
	amounts []*big.Rat
}

func (l *logMeter) used(at int64) *big.Rat {
	sum := whole(0)
	for i, t := range l.times {
		if t > at-l.length {
			sum.Add(sum, l.amounts[i])
		}
	}
	return sum
}

func (l *logMeter) spend(amount *big.Rat, at int64) {
	l.amounts = append(l.amounts, least(amount, minus(debtCeiling, l.used(at))))
	l.times = append(l.times, at)
}

func (l *logMeter) refund(amount *big.Rat, age, at int64) (gave bool) {
	for i := len(l.times) - 1; age == 0 && i >= 0 && l.times[i] > at-l.length; i-- { // the latest go first
		taken := least(amount, l.amounts[i])
		amount, l.amounts[i], gave = minus(amount, taken), minus(l.amounts[i], taken), gave || taken.Sign() > 0
	}
	for i, t := range l.times {
		if taken := least(amount, l.amounts[i]); age < l.length && t >= at-age && taken.Sign() > 0 {
			amount, l.amounts[i], gave = minus(amount, taken), minus(l.amounts[i], taken), true
		}
	}
	return gave
}

type modelLeases struct {
	ends map[string]int64
	time int64
}

func (m *modelLeases) holders(at int64) (names []string) {
	for name, end := range m.ends {
		if end > at {
			names = append(names, name)
		}
	}
	return names
}

func (m *modelLeases) acquire(limit, lease int64, holder string, at int64) reply {
	now := max(at, m.time)
	r := reply{limit: limit}
	hasRoom := func(at int64) bool { return int64(len(m.holders(at))) < limit }
	switch {
	case hasRoom(now) || slices.Contains(m.holders(now), holder):
		r.granted, m.ends[holder], m.time = 1, now+lease, now
	case limit == 0:
		r.waitMs = -1
	default:
		r.waitMs = fewestMs(now, hasRoom)
	}
	r.remaining = max(0, limit-int64(len(m.holders(now))))
	r.resetMs = fewestMs(now, func(at int64) bool { return len(m.holders(at)) == 0 })
	return r
}

func (m *modelLeases) release(holder string, at int64) int64 {
	now := max(at, m.time)
	if m.ends[holder] <= now {
		return 0
	}
	delete(m.ends, holder)
	m.time = now
	return 1
}
