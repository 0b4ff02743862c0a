package lua

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

var bitLibrary = Library{
	"tobit": func(c Call) int { return c.returnBits(c.bits(1)) },
	"bnot":  func(c Call) int { return c.returnBits(^c.bits(1)) },
	"bswap": func(c Call) int { return c.returnBits(bits.ReverseBytes32(c.bits(1))) },
	"tohex": toHex,

	"band": foldBits(func(a, b uint32) uint32 { return a & b }),
	"bor":  foldBits(func(a, b uint32) uint32 { return a | b }),
	"bxor": foldBits(func(a, b uint32) uint32 { return a ^ b }),

	"lshift":  shiftBits(func(x uint32, n int) uint32 { return x << n }),
	"rshift":  shiftBits(func(x uint32, n int) uint32 { return x >> n }),
	"arshift": shiftBits(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
	"rol":     shiftBits(bits.RotateLeft32),
	"ror":     shiftBits(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
}

// bits rounds a number and takes it modulo 2^32: the addition leaves just that
// in the low bits of the mantissa.
func (c Call) bits(i int) uint32 { return uint32(math.Float64bits(c.number(i) + (1<<52 + 1<<51))) }

func (c Call) returnBits(x uint32) int { return c.returnNumber(float64(int32(x))) }

func foldBits(combine func(a, b uint32) uint32) Function {
	return func(c Call) int {
		x := c.bits(1)
		for i := 2; i <= c.Count; i++ {
			x = combine(x, c.bits(i))
		}
		return c.returnBits(x)
	}
}

func shiftBits(shift func(x uint32, n int) uint32) Function {
	return func(c Call) int { return c.returnBits(shift(c.bits(1), int(c.bits(2)%32))) }
}

func toHex(c Call) int {
	text, digits := fmt.Sprintf("%08x", c.bits(1)), int64(8)
	if c.has(2) {
		digits = int64(int32(c.bits(2)))
	}
	if digits < 0 {
		text, digits = strings.ToUpper(text), -digits
	}
	return c.returnString(text[8-min(digits, 8):])
}
