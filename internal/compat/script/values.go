package script

import (
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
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

// smallNumbers saves allocating the most common ones as values.
var smallNumbers = func() (numbers [256]lua.LValue) {
	for i := range numbers {
		numbers[i] = lua.LNumber(i)
	}
	return numbers
}()

func numberValue(n float64) lua.LValue {
	if i := uint8(n); math.Float64bits(float64(i)) == math.Float64bits(n) {
		return smallNumbers[i]
	}
	return lua.LNumber(n)
}

func (c call) toNumber(value lua.LValue) (float64, bool) {
	switch v := value.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		c.m.spend(len(v) / bytesPerStep)
		return parseNumber(string(v))
	}
	return 0, false
}

// toInteger truncates as x86 does, where what does not fit becomes the minimum.
func toInteger(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// formatNumber is C's "%.14g".
func formatNumber(n float64) string {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return formatNotFinite(n)
	case n == math.Trunc(n) && n != 0 && math.Abs(n) < 1e14:
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatFloat(n, 'g', 14, 64)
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

// toString converts what Lua takes where it wants a string.
func toString(value lua.LValue) (string, bool) {
	switch v := value.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return formatNumber(float64(v)), true
	}
	return "", false
}

// plainString is tostring, without metamethods.
func plainString(value lua.LValue) string {
	if text, ok := toString(value); ok {
		return text
	}
	return value.String()
}
