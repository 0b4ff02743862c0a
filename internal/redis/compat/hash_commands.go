package compat

import (
	"math"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errHashInteger  resp.Error = "ERR hash value is not an integer"
	errHashFloat    resp.Error = "ERR hash value is not a float"
	errHashInfinite resp.Error = "ERR value is NaN or Infinity"
)

var hashCommands = []Command{
	{Name: "hget", Arity: 3, Keys: 1, Run: on((*hash).writeValues), Usage: "key field", Summary: "Gives a field's value."},
	{Name: "hmget", Arity: -3, Keys: 1, Run: on(hmget), Usage: "key field ...", Summary: "Gives several fields' values."},
	{Name: "hgetall", Arity: 2, Keys: 1, Run: onAllFields(hgetAll), Usage: "key", Summary: "Gives all fields and values."},
	{Name: "hkeys", Arity: 2, Keys: 1, Run: onAllFields(hkeys), Usage: "key", Summary: "Names all fields."},
	{Name: "hvals", Arity: 2, Keys: 1, Run: onAllFields(hvals), Usage: "key", Summary: "Gives all values."},
	{Name: "hlen", Arity: 2, Keys: 1, Run: on(length[hash]), Usage: "key", Summary: "Counts the fields."},
	{Name: "hexists", Arity: 3, Keys: 1, Run: on(hexists), Usage: "key field", Summary: "Tells whether a field exists."},
	{Name: "hstrlen", Arity: 3, Keys: 1, Run: on(hstrlen), Usage: "key field", Summary: "Gives the length of a field's value."},
	{Name: "hset", Arity: -4, Access: Writes, Keys: 1, Run: hset("hset", (*resp.Writer).Int), Usage: "key field value [field value ...]", Summary: "Sets fields, and counts the new ones."},
	{Name: "hmset", Arity: -4, Access: Writes, Keys: 1, Run: hset("hmset", func(out *resp.Writer, _ int64) { out.OK() }), Usage: "key field value [field value ...]", Summary: "Sets fields."},
	{Name: "hsetnx", Arity: 4, Access: Writes, Keys: 1, Run: hsetNX, Usage: "key field value", Summary: "Sets a field if it is absent."},
	{Name: "hincrby", Arity: 4, Access: Writes, Keys: 1, Run: hincrBy, Usage: "key field increment", Summary: "Adds to an integer in a field."},
	{Name: "hincrbyfloat", Arity: 4, Access: Writes, Keys: 1, Run: hincrByFloat, Usage: "key field increment", Summary: "Adds to a number in a field."},
	{Name: "hdel", Arity: -3, Access: Writes, Keys: 1, Run: removeEach((*hash).remove), Usage: "key field ...", Summary: "Deletes fields."},
}

func (h *hash) writeValues(out *resp.Writer, names [][]byte) {
	for _, name := range names {
		h.writeValue(out, name)
	}
}

func (h *hash) writeValue(out *resp.Writer, name []byte) (exists bool) {
	value, exists := h.get(name)
	if exists {
		out.Bulk(value)
	} else {
		out.Null()
	}
	return exists
}

func hmget(h *hash, out *resp.Writer, names [][]byte) {
	out.Array(len(names))
	h.writeValues(out, names)
}

// onAllFields makes the handler of a command that walks a whole hash. It drops the
// expired fields first, so that the next walk does not meet them again.
func onAllFields(write func(*hash, *resp.Writer)) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		h, err := open[hash](v, args[0])
		if err == nil {
			h.dropExpired(math.MaxInt, v.Now(), v.Journal())
			write(h, out)
		}
		return err
	}
}

func hgetAll(h *hash, out *resp.Writer) {
	out.Map(h.len())
	for name, value := range h.all() {
		out.Bulk(name)
		out.Bulk(value)
	}
}

func hkeys(h *hash, out *resp.Writer) {
	out.Array(h.len())
	for name := range h.all() {
		out.Bulk(name)
	}
}

func hvals(h *hash, out *resp.Writer) {
	out.Array(h.len())
	for _, value := range h.all() {
		out.Bulk(value)
	}
}

func hexists(h *hash, out *resp.Writer, args [][]byte) { out.Bool(h.has(args[0])) }

func hstrlen(h *hash, out *resp.Writer, args [][]byte) {
	value, _ := h.get(args[0])
	out.Int(int64(len(value)))
}

func hset(command string, reply func(out *resp.Writer, added int64)) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		if len(args)%2 == 0 {
			return resp.ArityError(command)
		}
		h, err := open[hash](v, args[0])
		if err != nil {
			return err
		}
		before := h.len()
		for pairs := args[1:]; len(pairs) > 0; pairs = pairs[2:] {
			h.set(pairs[0], pairs[1], v.Journal())
		}
		reply(out, int64(h.len()-before))
		return save(v, args[0], h)
	}
}

func hsetNX(v *txn.View, out *resp.Writer, args [][]byte) error {
	h, err := open[hash](v, args[0])
	if err != nil {
		return err
	}
	isNew := !h.has(args[1])
	out.Bool(isNew)
	if !isNew {
		return nil
	}
	h.set(args[1], args[2], v.Journal())
	return save(v, args[0], h)
}

// counter returns a field's value, or 0 if it is absent.
func (h *hash) counter(name []byte) []byte {
	if value, ok := h.get(name); ok {
		return value
	}
	return []byte("0")
}

func hincrBy(v *txn.View, out *resp.Writer, args [][]byte) error {
	by, err := resp.ParseInt(args[2])
	if err != nil {
		return err
	}
	h, err := open[hash](v, args[0])
	if err != nil {
		return err
	}
	value, err := resp.ParseInt(h.counter(args[1]))
	if err != nil {
		return errHashInteger
	}
	sum, err := addIntegers(value, by)
	if err != nil {
		return err
	}
	out.Int(sum)
	h.update(args[1], strconv.AppendInt(make([]byte, 0, 20), sum, 10), v.Journal())
	return save(v, args[0], h)
}

func hincrByFloat(v *txn.View, out *resp.Writer, args [][]byte) error {
	by := parseLongDouble(string(args[2]))
	switch {
	case by == nil:
		return errNotFloat
	case by.IsInf():
		return errHashInfinite
	}
	h, err := open[hash](v, args[0])
	if err != nil {
		return err
	}
	value := parseLongDouble(string(h.counter(args[1])))
	if value == nil {
		return errHashFloat
	}
	sum, err := addLongDoubles(value, by)
	if err != nil {
		return err
	}
	out.String(sum)
	h.update(args[1], []byte(sum), v.Journal())
	return save(v, args[0], h)
}
