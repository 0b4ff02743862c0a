package lua

import (
	"math"
)

// Function is a library function. It returns how many results it has pushed.
type Function func(Call) int

// Call is a library function's arguments, which it converts as Lua 5.1 does.
type Call struct {
	*Machine
	first int
	// Count is how many there are.
	Count int
}

// Argument counts from 1. One that is missing is nil.
func (c Call) Argument(i int) Value {
	if i > c.Count {
		return Nil
	}
	return c.stack[c.first+i-1]
}

func (c Call) badArgument(i int, problem string) {
	c.raise("bad argument #%d to '%s' (%s)", i, c.stack[c.first-1].function().name, problem)
}

func (c Call) wrongType(i int, expected string) {
	got := "no value"
	if i <= c.Count {
		got = c.Argument(i).Kind().String()
	}
	c.badArgument(i, expected+" expected, got "+got)
}

func (c Call) has(i int) bool { return c.Argument(i) != Nil }

// value may be nil, but must be there.
func (c Call) value(i int) Value {
	if i > c.Count {
		c.badArgument(i, "value expected")
	}
	return c.Argument(i)
}

func (c Call) string(i int) string {
	text, ok := c.ToString(c.Argument(i))
	if !ok {
		c.wrongType(i, "string")
	}
	return text
}

func (c Call) number(i int) float64 {
	n, ok := c.ToNumber(c.Argument(i))
	if !ok {
		c.wrongType(i, "number")
	}
	return n
}

// Int is for sizes and positions. It saturates, so that sums of them cannot overflow.
func (c Call) Int(i int) int {
	return int(max(math.MinInt32, min(Truncate(c.number(i)), math.MaxInt32)))
}

func (c Call) intOr(i, otherwise int) int {
	if !c.has(i) {
		return otherwise
	}
	return c.Int(i)
}

// table returns the first argument.
func (c Call) table() *Table {
	t := c.Argument(1).Table()
	if t == nil {
		c.wrongType(1, "table")
	}
	return t
}

func (c Call) writableTable() *Table {
	t := c.table()
	c.checkWritable(t)
	return t
}

// callBack calls a function for its first result.
func (c Call) callBack(f Value, args ...Value) Value {
	line := c.line
	c.line = min(line, -line)
	result := c.apply(f, args...)
	c.line = line
	return result
}

// Return pushes results, and returns how many they are.
func (c Call) Return(values ...Value) int {
	for _, v := range values {
		c.push(v)
	}
	return len(values)
}

func (c Call) returnNumber(n float64) int { return c.Return(Number(n)) }

func (c Call) returnInt(n int) int { return c.Return(integer(n)) }

func (c Call) returnString(text string) int { return c.Return(copyString(c.Machine, text)) }

// builder makes a string, within the limits on size, memory and time.
type builder struct {
	m    *Machine
	text []byte
}

func (c Call) newBuilder() *builder {
	const usualSize = 64
	return &builder{c.Machine, c.newBytes(usualSize)[:0]}
}

func (b *builder) add(text string) {
	if len(b.text)+len(text) > MaxStringSize {
		b.m.Stop(ErrStringSize)
	}
	b.m.charge(len(text))
	b.m.building += len(text)
	b.text = append(b.text, text...)
}

func (b *builder) addByte(c byte) { b.add(string([]byte{c})) }

func (b *builder) value() Value {
	b.m.building -= len(b.text)
	return stringOver(b.text)
}
