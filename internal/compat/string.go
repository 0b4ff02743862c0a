package compat

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

const errDecrement resp.Error = "ERR decrement would overflow"

var stringCommands = []Command{
	{Name: "get", Arity: 2, Keys: 1, Run: get, Usage: "key", Summary: "Gives a string."},
	{Name: "mget", Arity: -2, Keys: EveryKey, Run: mget, Usage: "key ...", Summary: "Gives several strings."},
	{
		Name: "set", Arity: -3, Access: Writes, Keys: 1, Run: set, Summary: "Sets a string, whatever the key held.",
		Usage: "key value [NX|XX] [GET] [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL]",
	},
	{Name: "setex", Arity: 4, Access: Writes, Keys: 1, Run: setExpiring("setex", inSeconds), Usage: "key seconds value", Summary: "Sets a string that expires."},
	{Name: "psetex", Arity: 4, Access: Writes, Keys: 1, Run: setExpiring("psetex", inMilliseconds), Usage: "key milliseconds value", Summary: "Sets a string that expires."},
	{Name: "setnx", Arity: 3, Access: Writes, Keys: 1, Run: setNX, Usage: "key value", Summary: "Sets a string if the key is absent."},
	{Name: "incr", Arity: 2, Access: Writes, Keys: 1, Run: increment(1), Usage: "key", Summary: "Adds 1 to an integer."},
	{Name: "incrby", Arity: 3, Access: Writes, Keys: 1, Run: increment(1), Usage: "key increment", Summary: "Adds to an integer."},
	{Name: "decr", Arity: 2, Access: Writes, Keys: 1, Run: increment(-1), Usage: "key", Summary: "Takes 1 from an integer."},
	{Name: "decrby", Arity: 3, Access: Writes, Keys: 1, Run: increment(-1), Usage: "key decrement", Summary: "Takes from an integer."},
	{Name: "incrbyfloat", Arity: 3, Access: Writes, Keys: 1, Run: incrementFloat, Usage: "key increment", Summary: "Adds to a number."},
}

// A string of up to 16 bytes, as a counter is, lies in its state's words, with
// its length for the time. A longer one is a longString, which never changes.
type (
	shortString [16]byte
	longString  struct{ text []byte }
)

// Size implements algorithms.Object.
func (l *longString) Size() int { return 24 + len(l.text) }

func stringEntry(text []byte, expires algorithms.Micros) shards.Entry {
	entry := shards.Entry{Kind: txn.KindString, Expires: expires}
	var short shortString
	if copy(short[:], text) < len(text) {
		entry.State.Object = &longString{bytes.Clone(text)}
		return entry
	}
	entry.State.Time = algorithms.Micros(len(text))
	entry.State.Words = [2]uint64{binary.LittleEndian.Uint64(short[:]), binary.LittleEndian.Uint64(short[8:])}
	return entry
}

// textOf returns the slot's string, in scratch if it is short, or nil if it is absent.
func textOf(s *txn.Slot, scratch *shortString) ([]byte, error) {
	switch long, isLong := s.State.Object.(*longString); {
	case !s.Exists():
		return nil, nil
	case s.Kind != txn.KindString:
		return nil, resp.ErrWrongType
	case isLong:
		return long.text, nil
	}
	binary.LittleEndian.PutUint64(scratch[:], s.State.Words[0])
	binary.LittleEndian.PutUint64(scratch[8:], s.State.Words[1])
	return scratch[:s.State.Time], nil
}

// writeText writes null, and returns the error, for a key of another type.
func writeText(s *txn.Slot, out *resp.Writer) error {
	text, err := textOf(s, new(shortString))
	if text == nil {
		out.Null()
	} else {
		out.Bulk(text)
	}
	return err
}

func get(v *txn.View, out *resp.Writer, args [][]byte) error { return writeText(v.Slot(args[0]), out) }

func mget(v *txn.View, out *resp.Writer, names [][]byte) error {
	out.Array(len(names))
	for _, name := range names {
		_ = writeText(v.Slot(name), out)
	}
	return nil
}

type setOptions struct {
	nx, xx, get, keepTTL bool
	unit                 timeUnit // zero if there is no expiry
	expiry               []byte
}

var setExpiryOptions = []struct {
	name string
	unit timeUnit
}{{"EX", inSeconds}, {"PX", inMilliseconds}, {"EXAT", atSeconds}, {"PXAT", atMilliseconds}}

func parseSetOptions(args [][]byte) (o setOptions, err error) {
	for ; len(args) > 0; args = args[1:] {
		var unit timeUnit
		for _, option := range setExpiryOptions {
			if usertext.Is(args[0], option.name) {
				unit = option.unit
			}
		}
		switch {
		case usertext.Is(args[0], "NX") && !o.xx:
			o.nx = true
		case usertext.Is(args[0], "XX") && !o.nx:
			o.xx = true
		case usertext.Is(args[0], "GET"):
			o.get = true
		case usertext.Is(args[0], "KEEPTTL") && o.unit.ms == 0:
			o.keepTTL = true
		case unit.ms != 0 && len(args) > 1 && !o.keepTTL && (o.unit.ms == 0 || o.unit == unit):
			o.unit, o.expiry, args = unit, args[1], args[1:]
		default:
			return o, resp.ErrSyntax
		}
	}
	return o, nil
}

func set(v *txn.View, out *resp.Writer, args [][]byte) error {
	options, err := parseSetOptions(args[2:])
	if err != nil {
		return err
	}
	return options.apply(v, out, "set", args[0], args[1])
}

func setExpiring(command string, unit timeUnit) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		return setOptions{unit: unit, expiry: args[1]}.apply(v, out, command, args[0], args[2])
	}
}

func (o setOptions) apply(v *txn.View, out *resp.Writer, command string, name, text []byte) error {
	s, expires := v.Slot(name), shards.Never
	if o.keepTTL {
		expires = keptExpiry(s)
	} else if o.unit.ms != 0 {
		n, err := resp.ParseInt(o.expiry)
		if err != nil {
			return err
		}
		var ok bool
		expires, ok = o.unit.moment(n, v.Now())
		if !ok || n <= 0 {
			return expireTimeError(command)
		}
	}

	refused := o.nx && s.Exists() || o.xx && !s.Exists()
	switch {
	case o.get:
		if err := writeText(s, out); err != nil {
			return err
		}
	case refused:
		out.Null()
	default:
		out.OK()
	}
	if !refused {
		v.Set(s, stringEntry(text, expires))
	}
	return nil
}

func setNX(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := v.Slot(args[0])
	out.Bool(!s.Exists())
	if !s.Exists() {
		v.Set(s, stringEntry(args[1], shards.Never))
	}
	return nil
}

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
		v.Set(s, stringEntry(strconv.AppendInt(scratch[:0], value, 10), keptExpiry(s)))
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
