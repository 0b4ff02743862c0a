package resp

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// ParseInt reads an integer as Redis does: only in its one plain spelling.
func ParseInt(arg []byte) (int64, error) {
	if n, ok := parseDigits(arg); ok && (arg[0] != '0' || len(arg) == 1) {
		return n, nil
	}
	var canonical [len("-9223372036854775808")]byte
	if len(arg) <= len(canonical) {
		if n, err := strconv.ParseInt(string(arg), 10, 64); err == nil && bytes.Equal(strconv.AppendInt(canonical[:0], n, 10), arg) {
			return n, nil
		}
	}
	return 0, ErrNotInteger
}

// parseDigits is the quick way to read most numbers: up to 18 plain digits.
func parseDigits[T string | []byte](text T) (n int64, ok bool) {
	if len(text) == 0 || len(text) > 18 {
		return 0, false
	}
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, true
}

// parseDecimal is the quick way for digits around a point. With up to 15, one division is exact.
func parseDecimal(text string) (float64, bool) {
	point := strings.IndexByte(text, '.')
	if point < 0 || len(text) > 16 {
		return 0, false
	}
	whole, isWhole := parseDigits(text[:point])
	part, isPart := parseDigits(text[point+1:])
	scale := math.Pow10(len(text) - point - 1)
	return (float64(whole)*scale + float64(part)) / scale, isWhole && isPart
}

// ParseFloat reads all of text as C's strtod does. A number too large or small for
// a float64 becomes infinite or 0, and is not inRange.
func ParseFloat(text string) (f float64, ok, inRange bool) {
	if n, ok := parseDigits(text); ok {
		return float64(n), true, true
	}
	if f, ok := parseDecimal(text); ok {
		return f, true, true
	}
	unsigned := strings.TrimLeft(text, "+-")
	if len(unsigned) > 2 && unsigned[0] == '0' && usertext.Lower(unsigned[1]) == 'x' {
		if strings.Contains(text, "_") {
			return 0, false, false
		}
		if !strings.ContainsAny(text, "pP") {
			text += "p0" // which Go demands of hexadecimal
		}
	} else if strings.IndexByte(text, '_') >= 0 {
		return 0, false, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if exponent := strings.IndexAny(text, "eE"); err == nil && f == 0 && exponent >= 0 {
		return f, true, !strings.ContainsAny(text[:exponent], "123456789")
	}
	return f, err == nil || errors.Is(err, strconv.ErrRange), err == nil
}

// AppendFloat appends a number as Redis prints a score: with the fewest digits
// that read back the same, and an exponent only if it is very large or small.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return AppendInt(dst, int64(f))
	}
	var scratch [32]byte
	if abs := math.Abs(f); 1e-3 <= abs && abs < 1e15 {
		plain := strconv.AppendFloat(scratch[:0], f, 'f', -1, 64)
		if abs < 1e4 || bytes.IndexByte(plain, '.')+7 >= len(plain) {
			return append(dst, plain...)
		}
	}
	mantissa, exponentText, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], math.Abs(f), 'e', -1, 64), []byte{'e'})
	exponent, _ := strconv.Atoi(string(exponentText))
	decimals := max(0, len(mantissa)-2) - exponent // negative for trailing zeros
	if decimals <= 0 && -decimals < 8 || 0 < decimals && decimals < 7 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	dst = append(append(dst, mantissa...), 'e', exponentText[0])
	return append(dst, bytes.TrimLeft(exponentText[1:], "0")...)
}
