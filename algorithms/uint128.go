package algorithms

import (
	"math"
	"math/bits"
)

// uint128 stands in for math/big, which would allocate on every decision.
type uint128 struct{ hi, lo uint64 }

var maxUint128 = uint128{math.MaxUint64, math.MaxUint64}

func wide(n uint64) uint128 { return uint128{lo: n} }

func product(a, b uint64) uint128 {
	hi, lo := bits.Mul64(a, b)
	return uint128{hi, lo}
}

func (a uint128) isZero() bool { return a.hi|a.lo == 0 }

func (a uint128) less(b uint128) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (a uint128) min(b uint128) uint128 {
	if b.less(a) {
		return b
	}
	return a
}

func (a uint128) max(b uint128) uint128 {
	if a.less(b) {
		return b
	}
	return a
}

// plus saturates at maxUint128.
func (a uint128) plus(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	hi, carry := bits.Add64(a.hi, b.hi, carry)
	return uint128{hi | -carry, lo | -carry}
}

// minus saturates at zero.
func (a uint128) minus(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	hi, borrow := bits.Sub64(a.hi, b.hi, borrow)
	return uint128{hi &^ -borrow, lo &^ -borrow}
}

// times saturates at maxUint128.
func (a uint128) times(n uint64) uint128 {
	overflow, hi := bits.Mul64(a.hi, n)
	if overflow != 0 {
		return maxUint128
	}
	return product(a.lo, n).plus(uint128{hi: hi})
}

// over rounds down.
func (a uint128) over(n uint64) uint128 {
	if a.hi < n {
		lo, _ := bits.Div64(a.hi, a.lo, n)
		return wide(lo)
	}
	lo, _ := bits.Div64(a.hi%n, a.lo, n)
	return uint128{a.hi / n, lo}
}

func (a uint128) bitLen() int {
	if a.hi != 0 {
		return 64 + bits.Len64(a.hi)
	}
	return bits.Len64(a.lo)
}

// shift multiplies by 2^n, rounding down and saturating at maxUint128.
func (a uint128) shift(n int) uint128 {
	switch {
	case uint(-n) < 64:
		return a.right(uint(-n))
	case uint(n) < 64 && a.hi>>(uint(-n)&63) == 0:
		return a.left(uint(n))
	case n < 0:
		return wide(a.hi >> uint(-n-64))
	case a.bitLen()+n > 128 && !a.isZero():
		return maxUint128
	}
	return uint128{hi: a.lo << uint(n-64)}
}

// shiftUp is shift, rounding up.
func (a uint128) shiftUp(n int) uint128 {
	if n >= 0 || a.isZero() {
		return a.shift(n)
	}
	return a.minus(wide(1)).shift(n).plus(wide(1))
}

// left and right are shift for n below 64, where nothing may overflow.
func (a uint128) left(n uint) uint128 {
	return uint128{a.hi<<(n&63) | a.lo>>1>>(^n&63), a.lo << (n & 63)}
}

func (a uint128) right(n uint) uint128 {
	return uint128{a.hi >> (n & 63), a.lo>>(n&63) | a.hi<<1<<(^n&63)}
}
