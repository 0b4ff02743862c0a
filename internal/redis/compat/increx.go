package compat

import (
	"cmp"
	"math"
	"math/big"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

const (
	errBoundsCrossed     resp.Error = "ERR LBOUND can't be greater than UBOUND"
	errENXAlone          resp.Error = "ERR ENX flag requires an expiration"
	errInfiniteIncrement resp.Error = "ERR BYFLOAT increment cannot be Infinity"
	errInfiniteValue     resp.Error = "ERR value cannot be Infinity"
	errAppliedOverflow   resp.Error = "ERR applied increment would overflow"
	errAppliedInfinite   resp.Error = "ERR applied increment would be Infinity"
)

var increx = Command{
	Name: "increx", Arity: -2, Access: Writes, Keys: 1, Run: incrementWithin, Summary: "Adds to a number within bounds, and sets its expiry.",
	Usage: "key [BYINT integer|BYFLOAT float] [LBOUND lower] [UBOUND upper] [SATURATE] [" + expiryUsage + "|PERSIST] [ENX]",
}

// boundedIncrement is the options of INCREX. One that was not given is nil.
type boundedIncrement struct {
	by, lower, upper                  []byte
	isFloat, saturates, persists, enx bool
	expiryOption
}

func (b *boundedIncrement) parse(args [][]byte) error {
	for ; len(args) > 0; args = args[1:] {
		var value *[]byte
		switch word, unit := args[0], unitNamed(args[0]); {
		case usertext.Is(word, "SATURATE") && !b.saturates:
			b.saturates = true
		case usertext.Is(word, "ENX") && !b.enx && !b.persists:
			b.enx = true
		case usertext.Is(word, "PERSIST") && !b.enx && !b.persists && b.unit.ms == 0:
			b.persists = true
		case usertext.Is(word, "BYINT") || usertext.Is(word, "BYFLOAT"):
			value, b.isFloat = &b.by, usertext.Is(word, "BYFLOAT")
		case usertext.Is(word, "LBOUND"):
			value = &b.lower
		case usertext.Is(word, "UBOUND"):
			value = &b.upper
		case unit.ms != 0 && !b.persists:
			value, b.unit = &b.expiry, unit
		default:
			return resp.ErrSyntax
		}
		if value != nil {
			if *value != nil || len(args) == 1 {
				return resp.ErrSyntax
			}
			*value, args = args[1], args[1:]
		}
	}
	return nil
}

// arithmetic is how INCREX works on one type of number.
type arithmetic[N int64 | *big.Float] struct {
	one, zero, least, most N
	parse                  func([]byte) (N, error)
	problem                string // of an option that does not parse
	compare                func(a, b N) int
	// add reports false if the sum is out of the type's range, and subtract an error.
	add      func(a, b N) (N, bool)
	subtract func(a, b N) (N, error)
	format   func(N) string
	write    func(*resp.Writer, N)
}

var integers = arithmetic[int64]{
	one: 1, least: math.MinInt64, most: math.MaxInt64, parse: resp.ParseInt, problem: "an integer or out of range", compare: cmp.Compare[int64],
	add: func(a, b int64) (int64, bool) {
		total, err := addIntegers(a, b)
		return total, err == nil
	},
	subtract: func(a, b int64) (int64, error) {
		if (a-b < a) != (b > 0) {
			return 0, errAppliedOverflow
		}
		return a - b, nil
	},
	format: func(n int64) string { return strconv.FormatInt(n, 10) }, write: (*resp.Writer).Int,
}

var floats = arithmetic[*big.Float]{
	zero: new(big.Float), least: big.NewFloat(-math.MaxFloat64), most: big.NewFloat(math.MaxFloat64), problem: "a valid float", compare: (*big.Float).Cmp,
	parse: func(text []byte) (*big.Float, error) {
		if f := parseLongDouble(string(text)); f != nil {
			return f, nil
		}
		return nil, errNotFloat
	},
	add: func(a, b *big.Float) (*big.Float, bool) { return newLongDouble().Add(a, b), true },
	subtract: func(a, b *big.Float) (*big.Float, error) {
		if a.IsInf() {
			return nil, errAppliedInfinite
		}
		return newLongDouble().Sub(a, b), nil
	},
	format: formatLongDouble, write: func(out *resp.Writer, f *big.Float) { out.DoubleText([]byte(formatLongDouble(f))) },
}

func incrementWithin(v *txn.View, out *resp.Writer, args [][]byte) error {
	var b boundedIncrement
	if err := b.parse(args[1:]); err != nil {
		return err
	}
	if b.isFloat {
		return floats.increment(v, out, v.Slot(args[0]), &b)
	}
	return integers.increment(v, out, v.Slot(args[0]), &b)
}

// terms returns the increment, and the lower and upper bounds.
func (a *arithmetic[N]) terms(b *boundedIncrement) (terms [3]N, err error) {
	terms = [...]N{a.one, a.least, a.most}
	for i, text := range [...][]byte{b.by, b.lower, b.upper} {
		if text != nil {
			terms[i], err = a.parse(text)
		}
		switch {
		case err != nil:
			return terms, resp.Error("ERR " + [...]string{"Increment", "LBOUND", "UBOUND"}[i] + " is not " + a.problem)
		case i == 0 && !a.isFinite(terms[0]):
			return terms, errInfiniteIncrement
		}
	}
	switch {
	case a.compare(terms[1], terms[2]) > 0:
		err = errBoundsCrossed
	case b.enx && b.unit.ms == 0:
		err = errENXAlone
	}
	return terms, err
}

func (a *arithmetic[N]) isFinite(n N) bool {
	return a.compare(a.least, n) <= 0 && a.compare(n, a.most) <= 0
}

func (a *arithmetic[N]) increment(v *txn.View, out *resp.Writer, s *txn.Slot, b *boundedIncrement) error {
	terms, err := a.terms(b)
	if err != nil {
		return err
	}
	by, lower, upper := terms[0], terms[1], terms[2]
	expires, err := b.moment(v, "increx", keptExpiry(s))
	if err != nil {
		return err
	}
	if b.persists {
		expires = shards.Never
	} else if b.enx && keptExpiry(s) != shards.Never {
		expires = s.Expires
	}
	old, err := a.valueOf(s)
	if err != nil {
		return err
	}
	updated, isWithin := a.add(old, by)
	switch {
	case !isWithin && a.compare(by, a.zero) > 0, isWithin && a.compare(updated, upper) > 0:
		updated, isWithin = upper, false
	case !isWithin, a.compare(updated, lower) < 0:
		updated, isWithin = lower, false
	}
	if isWithin || b.saturates {
		v.Set(s, stringEntry([]byte(a.format(updated)), expires))
	} else {
		updated = old
	}
	applied, err := a.subtract(updated, old)
	if err == nil {
		out.Array(2)
		a.write(out, updated)
		a.write(out, applied)
	}
	return err
}

func (a *arithmetic[N]) valueOf(s *txn.Slot) (N, error) {
	text, err := textOf(s, new(shortString))
	if text == nil {
		return a.zero, err
	}
	n, err := a.parse(text)
	if err == nil && !a.isFinite(n) {
		err = errInfiniteValue
	}
	return n, err
}
