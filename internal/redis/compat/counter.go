package compat

import (
	"math"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const errDecrement resp.Error = "ERR decrement would overflow"

// increment adds sign times the second argument, or times 1 if there is none.
func increment(sign int64) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) (err error) {
		var value, by int64 = 0, 1
		if len(args) > 1 {
			by, err = resp.ParseInt(args[1])
			if err != nil {
				return err
			}
			if sign < 0 && by == math.MinInt64 {
				return errDecrement
			}
		}
		s := v.Slot(args[0])
		var scratch shortString
		text, err := textOf(s, &scratch)
		if text != nil {
			value, err = resp.ParseInt(text)
		}
		if err == nil {
			value, err = addIntegers(value, sign*by)
		}
		if err != nil {
			return err
		}
		v.Set(s, stringEntry(resp.AppendInt(scratch[:0], value), keptExpiry(s)))
		out.Int(value)
		return nil
	}
}

func incrementFloat(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := v.Slot(args[0])
	text, err := textOf(s, new(shortString))
	if err != nil {
		return err
	}
	if text == nil {
		text = []byte("0")
	}
	value, by := parseLongDouble(string(text)), parseLongDouble(string(args[1]))
	if value == nil || by == nil {
		return errNotFloat
	}
	sum, err := addLongDoubles(value, by)
	if err == nil {
		v.Set(s, stringEntry([]byte(sum), keptExpiry(s)))
		out.String(sum)
	}
	return err
}
