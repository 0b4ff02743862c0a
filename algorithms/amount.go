package algorithms

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
)

const (
	maxUnits = 1_000_000_000_000_000
	// maxSpent is where debt saturates.
	maxSpent     = 2 * maxUnits
	nanosPerUnit = 1_000_000_000
	// A bucket's level is counted in quanta, 2^46 to a billionth of a unit: every
	// amount is a whole number of them, and twice maxSpent fits in 128 bits.
	quantumBits = 46
)

var (
	errAmount      = errors.New("expected a number from 0 to 1e15")
	errWholeAmount = errors.New("expected a whole number from 0 to 1e15")
)

// Amount is a limit or a cost: from 0 to 1e15, to nine decimal places.
type Amount struct {
	whole int64
	nanos int64
}

// Units returns the amount n, which must be from 0 to 1e15.
func Units(n int64) Amount { return Amount{whole: n} }

// ParseAmount reads an amount such as 10, 0.5 or 1e3.
func ParseAmount(text []byte) (Amount, error) {
	if n, ok := parseShortInteger(text); ok {
		return Units(n), nil
	}
	d, ok := parseDecimal(text)
	if !ok {
		return Amount{}, errAmount
	}
	nanos := d.scaled(9)
	if Units(maxUnits).inNanos().less(nanos) {
		return Amount{}, errAmount
	}
	return amountOfNanos(nanos), nil
}

// parseShortInteger is the quick way to read most amounts: up to 15 plain digits.
func parseShortInteger(text []byte) (n int64, ok bool) {
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	for _, b := range text {
		if b-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(b-'0')
	}
	return n, true
}

// ParseWholeAmount is ParseAmount for an amount that may not have a fraction.
// It takes 10.0 and 1e3, which clients make of whole numbers.
func ParseWholeAmount(text []byte) (Amount, error) {
	a, err := ParseAmount(text)
	if err != nil || !a.IsWhole() {
		return Amount{}, errWholeAmount
	}
	return a, nil
}

func amountOfNanos(nanos uint128) Amount {
	whole := nanos.over(nanosPerUnit).lo
	return Amount{whole: int64(whole), nanos: int64(nanos.lo - whole*nanosPerUnit)}
}

// nearestAmount rounds quanta to nine decimal places.
func nearestAmount(quanta uint128) Amount {
	return amountOfNanos(quanta.plus(wide(1 << (quantumBits - 1))).shift(-quantumBits))
}

// amountAbove rounds them up.
func amountAbove(quanta uint128) Amount { return amountOfNanos(quanta.shiftUp(-quantumBits)) }

// wholeUnits rounds quanta down to whole units.
func wholeUnits(quanta uint128) int64 {
	const twos = 9 // in nanosPerUnit, whose removal leaves most amounts in one word
	n := quanta.right(quantumBits + twos)
	if n.hi == 0 {
		return int64(n.lo / (nanosPerUnit >> twos))
	}
	return int64(n.over(nanosPerUnit >> twos).lo)
}

// Floor returns the amount without its fraction.
func (a Amount) Floor() int64 { return a.whole }

// Max returns the larger of two amounts.
func (a Amount) Max(other Amount) Amount {
	if a.Less(other) {
		return other
	}
	return a
}

// Less reports whether a is smaller than other.
func (a Amount) Less(other Amount) bool { return a.inNanos().less(other.inNanos()) }

// Plus returns the sum, which must be an amount too.
func (a Amount) Plus(other Amount) Amount { return amountOfNanos(a.inNanos().plus(other.inNanos())) }

// Minus returns the difference, or 0 if other is the larger.
func (a Amount) Minus(other Amount) Amount { return amountOfNanos(a.inNanos().minus(other.inNanos())) }

// Billionths returns the amount's fraction.
func (a Amount) Billionths() int64 { return a.nanos }

// NewAmount is the inverse of Floor and Billionths.
func NewAmount(whole, billionths int64) Amount { return Amount{whole, billionths} }

// IsWhole reports whether the amount has no fraction.
func (a Amount) IsWhole() bool { return a.nanos == 0 }

// String returns the amount in decimal, without trailing zeros.
func (a Amount) String() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", a.whole, a.nanos), "0"), ".")
}

func (a Amount) isZero() bool { return a == Amount{} }

func (a Amount) inNanos() uint128 {
	return product(uint64(a.whole), nanosPerUnit).plus(wide(uint64(a.nanos)))
}

func (a Amount) inQuanta() uint128 {
	hi, lo := bits.Mul64(uint64(a.whole), nanosPerUnit)
	lo, carry := bits.Add64(lo, uint64(a.nanos), 0)
	return uint128{(hi+carry)<<quantumBits | lo>>(64-quantumBits), lo << quantumBits}
}

// CallsLeft is a number of calls, which may be endless.
type CallsLeft struct{ n uint128 }

// CallsIn returns how many calls of this cost fit in so many whole units.
func (a Amount) CallsIn(units int64) CallsLeft {
	if a == Units(1) {
		return CallsLeft{wide(uint64(units))}
	}
	have, each := Units(units).inNanos(), a.inNanos()
	switch {
	case each.isZero():
		return CallsLeft{maxUint128}
	case each.hi == 0:
		return CallsLeft{have.over(each.lo)}
	}
	// The cost is so large that its fraction loses at most one call.
	n := uint64(units / a.whole)
	if have.less(each.times(n)) {
		n--
	}
	return CallsLeft{wide(n)}
}

// Less reports whether c is fewer calls than other.
func (c CallsLeft) Less(other CallsLeft) bool { return c.n.less(other.n) }
