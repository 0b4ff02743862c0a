package lua

import (
	"errors"
	"math"

	"github.com/tinylib/msgp/msgp"
)

var messagePackLibrary = Library{
	"pack":   messagePack,
	"unpack": func(c Call) int { return c.unpackMessages(math.MaxInt, 0) },
	"unpack_one": func(c Call) int {
		return c.unpackSome(1, c.intOr(2, 0))
	},
	"unpack_limit": func(c Call) int { return c.unpackSome(c.Int(2), c.intOr(3, 0)) },
}

// maxPackedDepth is where cmsgpack puts nil for a table, which ends a cycle.
const maxPackedDepth = 16

func messagePack(c Call) int {
	if c.Count == 0 {
		c.badArgument(0, "MessagePack pack needs input.")
	}
	out := c.newBuilder()
	for i := range c.Count {
		c.pack(out, c.Argument(i+1), 0)
	}
	return c.Return(out.value())
}

func (c Call) pack(out *builder, v Value, depth int) {
	var encoded []byte
	switch n, t := v.Number(), v.Table(); {
	case v.is(KindString):
		encoded = msgp.AppendString(nil, v.Text())
	case v.is(KindBoolean):
		encoded = msgp.AppendBool(nil, v.isTrue())
	case t != nil && depth < maxPackedDepth:
		c.packTable(out, t, depth+1)
	case !v.isNumber():
		encoded = msgp.AppendNil(nil)
	case float64(Truncate(n)) == n && n >= 0:
		encoded = msgp.AppendUint64(nil, uint64(n))
	case float64(Truncate(n)) == n:
		encoded = msgp.AppendInt64(nil, int64(n))
	case float64(float32(n)) == n:
		encoded = msgp.AppendFloat32(nil, float32(n))
	default:
		encoded = msgp.AppendFloat64(nil, n)
	}
	out.add(string(encoded))
}

func (c Call) packTable(out *builder, t *Table, depth int) {
	pairs := c.CountPairs(t)
	if pairs == c.CountItems(t) {
		out.add(string(msgp.AppendArrayHeader(nil, uint32(pairs))))
		for i := range pairs {
			c.pack(out, c.Item(t, i+1), depth)
		}
		return
	}
	out.add(string(msgp.AppendMapHeader(nil, uint32(pairs))))
	for key, value := range c.Pairs(t) {
		c.pack(out, key, depth)
		c.pack(out, value, depth)
	}
}

// unpackSome returns the offset of what is left, or -1, before the values.
func (c Call) unpackSome(most, offset int) int {
	if most < 0 || offset < 0 {
		c.raise("Invalid request to unpack with offset of %d and limit of %d.", offset, most)
	}
	if size := len(c.string(1)); offset > size {
		c.raise("Start offset %d greater than input length %d.", offset, size)
	}
	if most == 0 && offset == 0 {
		return c.unpackMessages(math.MaxInt, 0)
	}
	return 1 + c.unpackMessages(most, offset)
}

// unpackMessages pushes the offset that follows the values, and then them. It counts only them.
func (c Call) unpackMessages(most, offset int) (count int) {
	text := c.string(1)
	c.Spend(len(text) / BytesPerStep)
	u, at := unpacker{c, []byte(text[offset:])}, len(c.stack)
	c.push(integer(-1))
	for ; count < most && len(u.rest) > 0; count++ {
		if count == maxResults {
			c.raise("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		c.push(u.value(0))
	}
	if len(u.rest) > 0 {
		c.stack[at] = integer(len(text) - len(u.rest))
	}
	return count
}

type unpacker struct {
	Call
	rest []byte
}

// read takes one item with one of msgp's readers.
func read[T bool | uint32 | uint64 | int64 | float64 | []byte](u *unpacker, reader func([]byte) (T, []byte, error)) T {
	item, rest, err := reader(u.rest)
	if errors.Is(err, msgp.ErrShortBytes) {
		u.raise("Missing bytes in input.")
	} else if err != nil {
		u.raise("Bad data format in input.")
	}
	u.rest = rest
	return item
}

func (u *unpacker) value(depth int) Value {
	u.Spend(ItemSteps)
	if depth > MaxNesting {
		u.Stop(ErrNesting)
	}
	switch msgp.NextType(u.rest) {
	case msgp.NilType:
		u.rest = u.rest[1:]
		return Nil
	case msgp.BoolType:
		return Bool(read(u, msgp.ReadBoolBytes))
	case msgp.UintType:
		return Number(float64(read(u, msgp.ReadUint64Bytes)))
	case msgp.IntType:
		return Number(float64(read(u, msgp.ReadInt64Bytes)))
	case msgp.Float32Type, msgp.Float64Type:
		return Number(read(u, msgp.ReadFloat64Bytes))
	case msgp.ArrayType:
		return u.container(read(u, msgp.ReadArrayHeaderBytes), false, depth+1)
	case msgp.MapType:
		return u.container(read(u, msgp.ReadMapHeaderBytes), true, depth+1)
	default: // a string, or else an error
		return u.NewString(read(u, msgp.ReadStringZC))
	}
}

func (u *unpacker) container(size uint32, isMap bool, depth int) Value {
	t := u.NewTable(0, 0)
	u.push(t.Value())
	for i := range int(size) {
		key := integer(i + 1)
		if isMap {
			key = u.value(depth)
		}
		u.push(key)
		value := u.value(depth)
		u.rawSet(t, u.pop(), value)
	}
	return u.pop()
}
