package algorithms

import (
	"bytes"
	"errors"
	"math/bits"
)

// maxRefill is the longest that an empty bucket may take to refill, and the
// most debt, in time, that a bucket runs up.
const maxRefill = 100 * 365 * Day

// nudgeBits sets how far a rate spelt with a fraction is rounded up: by one
// part in 2^51, twice the most that a printed float64 can fall short of the
// fraction it stands for.
const nudgeBits = 51

var (
	errRate      = errors.New("expected a number per second (1.67) or count/duration (100/m, 1/3s)")
	errRateRange = errors.New("expected a rate above 0, up to 1e15 a second")
	errRateSpan  = errors.New("the duration after the slash is seconds or a number with ms, s, m, h or d, from 1ms to 3650d")
	errRefill    = errors.New("too slow for this capacity: an empty bucket must refill within 100 years")
)

// Rate is how fast a bucket refills or drains. It is never slower than the
// fraction it was made from, and faster by less than one part in 10^15.
type Rate struct {
	// mantissa × 2^exponent quanta per microsecond. The mantissa's top bit is set.
	mantissa uint64
	exponent int
}

// ParseRate reads a number per second, such as 1.67, or count/duration, such as
// 100/m or 1/3s.
func ParseRate(text []byte) (Rate, error) {
	countText, spanText, hasSpan := bytes.Cut(text, []byte{'/'})
	count, ok := parseDecimal(countText)
	if !ok || hasSpan && len(spanText) == 0 {
		return Rate{}, errRate
	}
	span, unit := decimal{digits: wide(1)}, Second
	if hasSpan {
		if n, suffix, ok := scanDecimal(spanText); ok {
			span, spanText = n, suffix
		}
		var err error
		unit, err = parseUnit(spanText)
		if errors.Is(err, errUnitM) {
			return Rate{}, err
		}
		if _, ok := duration(span, unit); err != nil || !ok {
			return Rate{}, errRateSpan
		}
	}
	return newRate(count, span, unit)
}

// NewRate returns the rate of count units in each span, from 1 ms to 3650 days.
func NewRate(count uint64, span Micros) (Rate, error) {
	if span < Millisecond || span > maxDuration {
		return Rate{}, errRateSpan
	}
	return newRate(decimal{digits: wide(count)}, decimal{digits: wide(1)}, span)
}

// newRate returns count / (span × unit).
func newRate(count, span decimal, unit Micros) (Rate, error) {
	countDigits, countExponent := count.word()
	spanDigits, spanExponent := span.word()
	if countDigits == 0 {
		return Rate{}, errRateRange
	}
	r := roundUp(product(countDigits, nanosPerUnit), quantumBits).over(uint64(unit)).over(spanDigits)
	for power := countExponent - spanExponent; power != 0; {
		step := max(-wordDigits, min(power, wordDigits))
		if step > 0 {
			r = roundUp(product(r.mantissa, powersOfTen[step]), r.exponent)
		} else {
			r = r.over(powersOfTen[-step])
		}
		power -= step
	}
	if exceedsBeyondRounding(r.flow(Second), Units(maxUnits).inQuanta(), 58) {
		return Rate{}, errRateRange
	}
	if count.mayBeRounded() || span.mayBeRounded() {
		r = roundUp(wide(r.mantissa).plus(wide(r.mantissa>>nudgeBits)), r.exponent)
	}
	return r, nil
}

// mayBeRounded reports whether d could be a printed float, or is too long for word.
func (d decimal) mayBeRounded() bool { return d.exponent < 0 || d.digits.hi != 0 }

// exceedsBeyondRounding reports whether flow is above bound by more than one
// part in 2^bits.
func exceedsBeyondRounding(flow, bound uint128, bits int) bool {
	return bound.plus(bound.shiftUp(-bits)).less(flow)
}

// Refills returns an error unless the rate refills the capacity within 100 years.
func (r Rate) Refills(capacity Amount) error {
	if r.flow(maxRefill).less(capacity.inQuanta()) {
		return errRefill
	}
	return nil
}

// Drain returns what is left of a bucket's level after a time, rounded up.
func (r Rate) Drain(level Amount, d Micros) Amount {
	return amountAbove(level.inQuanta().minus(r.flow(d)))
}

// roundUp returns the slowest rate that is at least n × 2^exponent.
func roundUp(n uint128, exponent int) Rate {
	excess := n.bitLen() - 64
	n = n.shiftUp(-excess)
	if n.hi != 0 { // rounding carried into a 65th bit
		return Rate{1 << 63, exponent + excess + 1}
	}
	return Rate{n.lo, exponent + excess}
}

// over divides the rate by n, rounding up.
func (r Rate) over(n uint64) Rate {
	if n == 1 {
		return r
	}
	zeros := bits.LeadingZeros64(n)
	quotient, remainder := bits.Div64(r.mantissa>>1, r.mantissa<<63, n<<zeros)
	if remainder != 0 {
		quotient++
	}
	spare := bits.LeadingZeros64(quotient)
	return Rate{quotient << spare, r.exponent - 63 + zeros - spare}
}

// flow returns the quanta that pass in d. Rounding up keeps the parts of a
// token from adding up to less than the whole.
func (r Rate) flow(d Micros) uint128 {
	return product(r.mantissa, uint64(d)).shiftUp(r.exponent)
}

// timeFor returns the shortest d for which flow(d) is at least quanta.
func (r Rate) timeFor(quanta uint128) Micros {
	if quanta.isZero() {
		return 0
	}
	d := quanta.minus(wide(1)).shift(-r.exponent).over(r.mantissa)
	return Micros(d.min(wide(uint64(longestWait-1))).lo) + 1
}
