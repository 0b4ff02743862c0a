package lua

import (
	"math"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
)

const whitespace = " \t\n\v\f\r"

func parseNumber(text string) (float64, bool) {
	if n, ok, _ := resp.ParseFloat(text); ok {
		return n, true
	}
	text, _, _ = strings.Cut(text, "\x00") // where a C string ends
	n, ok, _ := resp.ParseFloat(strings.Trim(text, whitespace))
	return n, ok
}

// parseUnsigned is C's strtoul, for a whole text. So a negative number wraps around, and one
// that does not fit becomes the largest, whatever its sign.
func parseUnsigned(text string, base int) (uint64, bool) {
	text, _, _ = strings.Cut(text, "\x00")
	digits, isNegative := strings.CutPrefix(strings.Trim(text, whitespace), "-")
	if !isNegative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 && (strings.HasPrefix(digits, "0x") || strings.HasPrefix(digits, "0X")) {
		digits = digits[len("0x"):]
	}
	const lower, upper = "0123456789abcdefghijklmnopqrstuvwxyz", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if digits == "" || strings.Trim(digits, lower[:base]+upper[:base]) != "" {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if isNegative && err == nil {
		n = -n
	}
	return n, true
}

// ToNumber converts what Lua takes where it wants a number.
func (m *Machine) ToNumber(v Value) (float64, bool) {
	if !v.is(KindString) {
		return v.Number(), v.isNumber()
	}
	m.Spend(ItemSteps + len(v.Text()))
	return parseNumber(v.Text())
}

// ToString converts what Lua takes where it wants a string.
func (m *Machine) ToString(v Value) (string, bool) {
	if v.isNumber() {
		var scratch [32]byte
		m.Spend(formatSteps)
		v = m.NewString(appendNumber(scratch[:0], v.Number()))
	}
	return v.Text(), v.is(KindString)
}

// Truncate makes an integer as x86 does, where what does not fit becomes the minimum.
func Truncate(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// appendNumber is C's "%.14g".
func appendNumber(dst []byte, n float64) []byte {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return append(dst, formatNotFinite(n)...)
	case n == math.Trunc(n) && n != 0 && math.Abs(n) < 1e14:
		return resp.AppendInt(dst, int64(n))
	}
	return strconv.AppendFloat(dst, n, 'g', 14, 64)
}

func formatNotFinite(n float64) string {
	text := "inf"
	if math.IsNaN(n) {
		text = "nan"
	}
	if math.Signbit(n) {
		return "-" + text
	}
	return text
}
