package compat

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

var stringCommands = []Command{
	{Name: "get", Arity: 2, Keys: 1, Run: get, Usage: "key", Summary: "Gives a string."},
	{Name: "mget", Arity: -2, Keys: EveryKey, Run: mget, Usage: "key ...", Summary: "Gives several strings."},
	{
		Name: "set", Arity: -3, Access: Writes, Keys: 1, Run: set, Summary: "Sets a string, whatever the key held.",
		Usage: "key value [NX|XX] [GET] [" + expiryUsage + "|KEEPTTL]",
	},
	{Name: "setex", Arity: 4, Access: Writes, Keys: 1, Run: setExpiring("setex", inSeconds), Usage: "key seconds value", Summary: "Sets a string that expires."},
	{Name: "psetex", Arity: 4, Access: Writes, Keys: 1, Run: setExpiring("psetex", inMilliseconds), Usage: "key milliseconds value", Summary: "Sets a string that expires."},
	{Name: "setnx", Arity: 3, Access: Writes, Keys: 1, Run: setNX, Usage: "key value", Summary: "Sets a string if the key is absent."},
	{Name: "mset", Arity: -3, Access: Writes, Keys: EveryOtherKey, Run: mset, Usage: "key value [key value ...]", Summary: "Sets several strings."},
	{Name: "msetnx", Arity: -3, Access: Writes, Keys: EveryOtherKey, Run: msetNX, Usage: "key value [key value ...]", Summary: "Sets several strings, if all the keys are absent."},
	{Name: "getset", Arity: 3, Access: Writes, Keys: 1, Run: getSet, Usage: "key value", Summary: "Sets a string, and gives the old one."},
	{Name: "getdel", Arity: 2, Access: Writes, Keys: 1, Run: getDel, Usage: "key", Summary: "Gives a string, and deletes it."},
	{Name: "getex", Arity: -2, Access: Writes, Keys: 1, Run: getEx, Usage: "key [" + expiryUsage + "|PERSIST]", Summary: "Gives a string, and sets its expiry."},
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
	expiryOption
}

// parseSetOptions reads SET's, or GETEX's, whose PERSIST sets keepTTL.
func parseSetOptions(args [][]byte, isSet bool) (o setOptions, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch word, unit := args[0], unitNamed(args[0]); {
		case isSet && usertext.Is(word, "NX") && !o.xx:
			o.nx = true
		case isSet && usertext.Is(word, "XX") && !o.nx:
			o.xx = true
		case isSet && usertext.Is(word, "GET"):
			o.get = true
		case (isSet && usertext.Is(word, "KEEPTTL") || !isSet && usertext.Is(word, "PERSIST")) && o.unit.ms == 0:
			o.keepTTL = true
		case unit.ms != 0 && len(args) > 1 && !o.keepTTL && (o.unit.ms == 0 || o.unit == unit):
			o.unit, o.expiry, args = unit, args[1], args[1:]
		default:
			return o, resp.ErrSyntax
		}
	}
	return o, nil
}

func getEx(v *txn.View, out *resp.Writer, args [][]byte) error {
	o, err := parseSetOptions(args[1:], false)
	if err != nil {
		return err
	}
	s := v.Slot(args[0])
	if err := writeText(s, out); err != nil || !s.Exists() || len(args) == 1 {
		return err
	}
	expires, err := o.moment(v, "getex", shards.Never)
	if err == nil && expires != s.Expires {
		setExpiry(v, s, expires)
	}
	return err
}

func getSet(v *txn.View, out *resp.Writer, args [][]byte) error {
	return setOptions{get: true}.apply(v, out, "getset", args[0], args[1])
}

func getDel(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := v.Slot(args[0])
	err := writeText(s, out)
	if err == nil && s.Exists() {
		v.Set(s, shards.Entry{})
	}
	return err
}

func mset(v *txn.View, out *resp.Writer, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return resp.ArityError("mset")
	}
	setAll(v, pairs)
	out.OK()
	return nil
}

func msetNX(v *txn.View, out *resp.Writer, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return resp.ArityError("msetnx")
	}
	for pair := range slices.Chunk(pairs, 2) {
		if v.Slot(pair[0]).Exists() {
			out.Bool(false)
			return nil
		}
	}
	setAll(v, pairs)
	out.Bool(true)
	return nil
}

func setAll(v *txn.View, pairs [][]byte) {
	for pair := range slices.Chunk(pairs, 2) {
		v.Put(pair[0], stringEntry(pair[1], shards.Never))
	}
}

func set(v *txn.View, out *resp.Writer, args [][]byte) error {
	options, err := parseSetOptions(args[2:], true)
	if err != nil {
		return err
	}
	return options.apply(v, out, "set", args[0], args[1])
}

func setExpiring(command string, unit timeUnit) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		return setOptions{expiryOption: expiryOption{unit, args[1]}}.apply(v, out, command, args[0], args[2])
	}
}

func (o setOptions) apply(v *txn.View, out *resp.Writer, command string, name, text []byte) error {
	expires, err := o.moment(v, command, shards.Never)
	if err != nil {
		return err
	}
	s := v.Slot(name)
	if o.keepTTL {
		expires = keptExpiry(s)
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
	if !refused && (s.Exists() || expires > v.Now()) {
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
