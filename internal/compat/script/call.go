package script

import (
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// function is a library function. It returns how many results it has pushed.
type function func(call) int

// call is a library function's arguments, which it converts as Lua 5.1 does.
type call struct {
	*lua.LState
	m    *machine
	name string
}

func (c call) badArgument(i int, problem string) {
	c.m.raise("bad argument #%d to '%s' (%s)", i, c.name, problem)
}

func (c call) wrongType(i int, expected string) {
	got := "no value"
	if i <= c.GetTop() {
		got = c.Get(i).Type().String()
	}
	c.badArgument(i, expected+" expected, got "+got)
}

func (c call) has(i int) bool { return c.Get(i) != lua.LNil }

// value may be nil, but must be there.
func (c call) value(i int) lua.LValue {
	if i > c.GetTop() {
		c.badArgument(i, "value expected")
	}
	return c.Get(i)
}

func (c call) string(i int) string {
	text, ok := toString(c.Get(i))
	if !ok {
		c.wrongType(i, "string")
	}
	return text
}

func (c call) number(i int) float64 {
	n, ok := c.toNumber(c.Get(i))
	if !ok {
		c.wrongType(i, "number")
	}
	return n
}

// int is for sizes and positions. It saturates, so that sums of them cannot overflow.
func (c call) int(i int) int {
	const most = math.MaxInt32 / 2
	return int(max(-most, min(toInteger(c.number(i)), most)))
}

func (c call) intOr(i, otherwise int) int {
	if !c.has(i) {
		return otherwise
	}
	return c.int(i)
}

// table returns the first argument, for reading only: it sees through a
// read-only table.
func (c call) table() *lua.LTable {
	t, ok := c.Get(1).(*lua.LTable)
	if !ok {
		c.wrongType(1, "table")
	}
	if shown := c.m.shownBy(t); shown != nil {
		return shown
	}
	return t
}

func (c call) writableTable() *lua.LTable {
	t := c.table()
	if t != c.Get(1) {
		refuseWrite(c)
	}
	return t
}

// apply calls a function for its first result.
func (c call) apply(f lua.LValue, args ...lua.LValue) lua.LValue {
	c.Push(f)
	c.returns(args...)
	c.Call(len(args), 1)
	defer c.Pop(1)
	return c.Get(-1)
}

func (c call) returns(values ...lua.LValue) int {
	for _, value := range values {
		c.Push(value)
	}
	return len(values)
}

func (c call) returnNumber(n float64) int {
	c.Push(numberValue(n))
	return 1
}

func (c call) returnInt(n int) int { return c.returnNumber(float64(n)) }

func (c call) returnString(text string) int { return c.returns(lua.LString(text)) }

// builder makes a string, within the limits on size and time.
type builder struct {
	m    *machine
	text strings.Builder
}

func (c call) newBuilder() *builder { return &builder{m: c.m} }

func (b *builder) add(text string) {
	if b.text.Len()+len(text) > maxStringSize {
		b.m.stop(stopError(errStringSize))
	}
	b.m.spend(1 + len(text)/bytesPerStep)
	b.text.WriteString(text)
}

func (b *builder) addByte(c byte) { b.add(string([]byte{c})) }

func (b *builder) value() lua.LValue { return lua.LString(b.text.String()) }
