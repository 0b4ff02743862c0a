package algorithms

import (
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var numberSeeds = []string{
	"0", "1", "10", "10.0", "+5", ".5", "5.", "1e3", "1E+3", "1e-05", "0.30000000000000004", "0.29999999999999993",
	"1e15", "1000000000000001", "999999999999999.999999999", "1000000000000000.0000000005", "0.0000000005",
	"0.1000000000000000055511151231257827021181583404541015625", "123456789012345678901234567890123456789012e-30",
	"", ".", "e3", "1e", "1e+", "-1", "1,5", "nan", "inf", "0x10", "1_000", " 1", "1e400", "1e-400", "0e999", "1..2",
}

// Exponents are kept short, or math/big would take for ever.
var (
	numberSyntax = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)
	longExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)
)

// exactNumber reads the number at the start of text with math/big.
func exactNumber(text string) (n *big.Rat, rest string) {
	number := numberSyntax.FindString(text)
	if number == "" || len(text) > maxNumberLength {
		return nil, text
	}
	n, _ = new(big.Rat).SetString(number)
	return n, text[len(number):]
}

func scale(n *big.Rat, factor int64) *big.Rat { return new(big.Rat).Mul(n, big.NewRat(factor, 1)) }

func nearest(n *big.Rat) *big.Int {
	half := new(big.Rat).Add(n, big.NewRat(1, 2))
	return new(big.Int).Div(half.Num(), half.Denom())
}

func (a uint128) big() *big.Int {
	n := new(big.Int).SetUint64(a.hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(a.lo))
}

func FuzzParseAmount(f *testing.F) {
	for _, seed := range numberSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseAmount([]byte(text))
		if longExponent.MatchString(text) {
			return
		}
		n, rest := exactNumber(text)
		if n == nil || rest != "" || nearest(scale(n, nanosPerUnit)).Cmp(Units(maxUnits).inNanos().big()) > 0 {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.Equal(t, nearest(scale(n, nanosPerUnit)).String(), got.inNanos().big().String())
		again, err := ParseAmount([]byte(got.String()))
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}

// exactDuration returns µs, or nil if the text is no duration from 1 ms to 3650 days.
func exactDuration(text string) *big.Rat {
	n, suffix := exactNumber(text)
	unit, ok := map[string]Micros{"ms": Millisecond, "": Second, "s": Second, "m": Minute, "h": Hour, "d": Day}[strings.ToLower(suffix)]
	if n == nil || !ok || suffix == "M" {
		return nil
	}
	micros := scale(n, int64(unit))
	if rounded := nearest(micros); !rounded.IsInt64() || rounded.Int64() < int64(Millisecond) || rounded.Int64() > int64(maxDuration) {
		return nil
	}
	return micros
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range append(numberSeeds, "1ms", "0.9ms", "1MS", "1m", "1M", "3650d", "3651d", "0.3333333333333333d", "5x", "1e3ms", "1.5H") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration([]byte(text))
		if longExponent.MatchString(text) {
			return
		}
		if want := exactDuration(text); want == nil {
			require.Error(t, err)
		} else {
			require.NoError(t, err)
			micros, _ := want.Float64()
			require.InDelta(t, micros, float64(got), 0.57) // half a µs, and a float64's step at 3650d
		}
	})
}

// exactRate returns units per second, or nil if the text is no rate.
func exactRate(text string) *big.Rat {
	countText, spanText, hasSpan := strings.Cut(text, "/")
	count, rest := exactNumber(countText)
	switch {
	case count == nil || rest != "" || count.Sign() == 0 || hasSpan && spanText == "":
		return nil
	case !hasSpan:
		return count
	case !numberSyntax.MatchString(spanText):
		spanText = "1" + spanText
		if numberSyntax.FindString(spanText) != "1" {
			return nil
		}
	}
	if span := exactDuration(spanText); span != nil {
		return new(big.Rat).Quo(scale(count, int64(Second)), span)
	}
	return nil
}

func (r Rate) perSecond() *big.Rat {
	quanta := new(big.Float).SetMantExp(new(big.Float).SetUint64(r.mantissa), r.exponent-quantumBits)
	nanosPerMicro, _ := quanta.Rat(nil)
	return nanosPerMicro.Quo(nanosPerMicro, big.NewRat(1000, 1))
}

func FuzzParseRate(f *testing.F) {
	for _, seed := range append(numberSeeds, "100/m", "100/M", "1/3s", "100/60", "1/", "/s", "1/0", "6e16/m", "1/0.3333333333333333", "1/2/3", "1/e3", "1/3650d") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseRate([]byte(text))
		if longExponent.MatchString(text) {
			return
		}
		want := exactRate(text)
		switch {
		case want == nil || want.Cmp(big.NewRat(100*maxUnits+1, 100)) > 0:
			require.Error(t, err)
		case want.Cmp(big.NewRat(maxUnits, 1)) <= 0:
			require.NoError(t, err)
			ratio := new(big.Rat).Quo(got.perSecond(), want)
			require.GreaterOrEqual(t, ratio.Cmp(big.NewRat(1, 1)), 0, "slower than written")
			require.Negative(t, ratio.Cmp(big.NewRat(1e15+1, 1e15)), "faster by more than 1 in 10^15")
		}
	})
}

func TestHugeExponentsAreOutOfRangeOrZero(t *testing.T) {
	_, err := ParseAmount([]byte("1e99999999999999999999"))
	require.Error(t, err)
	tiny, err := ParseAmount([]byte("1e-99999999999999999999"))
	require.NoError(t, err)
	assert.Equal(t, Units(0), tiny)
}

func TestOnlyADelayMayBeZero(t *testing.T) {
	for _, zero := range []string{"0", "0s", "0.0ms"} {
		d, err := ParseDelay([]byte(zero))
		require.NoError(t, err)
		assert.Zero(t, d)
		_, err = ParseDuration([]byte(zero))
		require.Error(t, err)
	}
	_, err := ParseDelay([]byte("0.5ms"))
	require.Error(t, err)
}

func TestParseTimeEndsWithTheYear9999(t *testing.T) {
	last, err := ParseTime([]byte("253402300799999"))
	require.NoError(t, err)
	assert.Equal(t, 253402300799999*Millisecond, last)
	_, err = ParseTime([]byte("253402300800000"))
	require.Error(t, err)
}
