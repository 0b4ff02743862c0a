package algorithms

const (
	// maxNumberLength leaves room for a float64 printed with all its digits.
	maxNumberLength = 128
	// maxExponent clamps an exponent far beyond every range, so that the work
	// that follows from it is bounded.
	maxExponent = 1000
	// wordDigits is how many decimal digits always fit in a uint64.
	wordDigits = 19
)

var powersOfTen = func() (powers [wordDigits + 1]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// decimal is digits × 10^exponent, to 37 significant digits.
type decimal struct {
	digits   uint128
	exponent int
}

// scanDecimal reads a number such as 10, 1.5 or 1e-05 from the start of text,
// and returns what follows it.
func scanDecimal(text []byte) (d decimal, rest []byte, ok bool) {
	if len(text) > maxNumberLength {
		return decimal{}, nil, false
	}
	i, sawPoint := 0, false
	if len(text) > 0 && text[0] == '+' {
		i++
	}
	for ; i < len(text); i++ {
		if text[i] == '.' && !sawPoint {
			sawPoint = true
			continue
		}
		digit := uint64(text[i] - '0')
		if digit > 9 {
			break
		}
		ok = true
		if sawPoint {
			d.exponent--
		}
		switch {
		case d.digits.hi == 0 && d.digits.lo < 1e18:
			d.digits.lo = d.digits.lo*10 + digit
		case d.digits.hi < 1<<60:
			d.digits = d.digits.times(10).plus(wide(digit))
		default:
			d.exponent++
		}
	}
	exponent, rest := scanExponent(text[i:])
	d.exponent += exponent
	return d, rest, ok
}

func scanExponent(text []byte) (exponent int, rest []byte) {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return 0, text
	}
	i, sign := 1, 1
	switch text[i] {
	case '-':
		i, sign = 2, -1
	case '+':
		i = 2
	}
	first := i
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		exponent = min(exponent*10+int(text[i]-'0'), maxExponent)
	}
	if i == first {
		return 0, text
	}
	return sign * exponent, text[i:]
}

// parseDecimal reads text that is a number and nothing else.
func parseDecimal(text []byte) (decimal, bool) {
	d, rest, ok := scanDecimal(text)
	return d, ok && len(rest) == 0
}

// scaled returns d × 10^places, rounded to nearest so that the last digits of a
// printed float do no harm. It saturates.
func (d decimal) scaled(places int) uint128 {
	n, exponent := d.digits, d.exponent+places
	for ; exponent > 0; exponent -= min(exponent, wordDigits) {
		n = n.times(powersOfTen[min(exponent, wordDigits)])
	}
	if exponent == 0 {
		return n
	}
	for drop := -exponent - 1; drop > 0; drop -= wordDigits {
		n = n.over(powersOfTen[min(drop, wordDigits)])
	}
	return n.plus(wide(5)).over(10)
}

// word returns d's leading digits, at least 19 of them, and their exponent.
func (d decimal) word() (digits uint64, exponent int) {
	for d.digits.hi != 0 {
		d = decimal{d.digits.over(10), d.exponent + 1}
	}
	return d.digits.lo, d.exponent
}
