package compat

import (
	"math"
	"math/big"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
)

const (
	errNotFloat  resp.Error = "ERR value is not a valid float"
	errOverflow  resp.Error = "ERR increment or decrement would overflow"
	errNotFinite resp.Error = "ERR increment would produce NaN or Infinity"
)

func addIntegers(a, b int64) (int64, error) {
	if b > 0 && a > math.MaxInt64-b || b < 0 && a < math.MinInt64-b {
		return 0, errOverflow
	}
	return a + b, nil
}

// Redis adds floats as x86's long doubles, which is why its 0.1 + 0.2 is 0.3.
// We keep their precision, but only a float64's range.
const (
	longDoubleBits    = 64
	maxLongDoubleText = 1024
)

// parseLongDouble returns nil for what is not a number.
func parseLongDouble(text string) *big.Float {
	f, _, inRange := resp.ParseFloat(text)
	switch {
	case !inRange || math.IsNaN(f) || len(text) > maxLongDoubleText:
		return nil
	case f == 0 || math.IsInf(f, 0): // and so never a huge exponent for math/big to expand
		return big.NewFloat(f)
	}
	precise, _, _ := big.ParseFloat(text, 0, longDoubleBits, big.ToNearestEven)
	return precise
}

func addLongDoubles(a, b *big.Float) (string, error) {
	if a.IsInf() || b.IsInf() {
		return "", errNotFinite
	}
	total := newLongDouble().Add(a, b)
	if f, _ := total.Float64(); math.IsInf(f, 0) {
		return "", errNotFinite
	}
	return formatLongDouble(total), nil
}

func newLongDouble() *big.Float { return new(big.Float).SetPrec(longDoubleBits) }

func formatLongDouble(f *big.Float) string {
	text := strings.TrimSuffix(strings.TrimRight(f.Text('f', 17), "0"), ".")
	if text == "-0" {
		return "0"
	}
	return text
}
