package script

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// The globals that rewritten scripts use.
const (
	helperGlobals = "(globals)"
	helperConcat  = "(concat)"
	helperModulo  = "(modulo)"
	helperLength  = "(length)"
	helperBound   = "(bound)"
	helperAppend  = "(append)"
	helperValues  = "(values)"
)

var helpers = library{
	helperConcat: concat,
	helperModulo: arithmetic("__mod", modulo),
	helperLength: lengthOperator,
	helperBound:  loopBound,
	helperAppend: appendItems,
	helperValues: func(c call) int { return c.GetTop() },
}

// stringArithmetic is the metamethods of strings, which gopher-lua tries before
// its own way of reading them as numbers.
var stringArithmetic = library{
	"__add": arithmetic("__add", func(a, b float64) float64 { return a + b }),
	"__sub": arithmetic("__sub", func(a, b float64) float64 { return a - b }),
	"__mul": arithmetic("__mul", func(a, b float64) float64 { return a * b }),
	"__div": arithmetic("__div", func(a, b float64) float64 { return a / b }),
	"__pow": arithmetic("__pow", math.Pow),
	"__unm": func(c call) int {
		c.SetTop(1)
		c.Push(lua.LNumber(-1))
		return arithmetic("", func(a, b float64) float64 { return a * b })(c)
	},
}

// modulo is Lua 5.1's. The conversion keeps the compiler from fusing the two steps.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

func arithmetic(event string, operate func(a, b float64) float64) function {
	return func(c call) int {
		a, aOK := c.toNumber(c.Get(1))
		b, bOK := c.toNumber(c.Get(2))
		if aOK && bOK {
			return c.returnNumber(operate(a, b))
		}
		culprit := c.Get(1)
		if aOK {
			culprit = c.Get(2)
		}
		return c.returns(c.metamethod(event, c.Get(1), c.Get(2), "perform arithmetic on", culprit))
	}
}

// metamethod applies an operator that a table defines, or blames the culprit.
func (c call) metamethod(event string, a, b lua.LValue, action string, culprit lua.LValue) lua.LValue {
	for _, operand := range [...]lua.LValue{a, b} {
		if t, ok := operand.(*lua.LTable); ok {
			if method := c.GetMetaField(t, event); method != lua.LNil {
				return c.apply(method, a, b)
			}
		}
	}
	c.m.raise("attempt to %s a %s value", action, culprit.Type())
	return lua.LNil
}

// concat joins its arguments from the right, as a chain of ".." does.
func concat(c call) int {
	for c.GetTop() > 1 {
		top, first := c.GetTop(), c.GetTop()+1
		for first > 1 && lua.LVCanConvToString(c.Get(first-1)) {
			first--
		}
		var joined lua.LValue
		if first < top {
			text := c.newBuilder()
			for i := first; i <= top; i++ {
				text.add(c.string(i))
			}
			joined = text.value()
		} else {
			first = top - 1
			culprit := c.Get(first)
			if lua.LVCanConvToString(culprit) {
				culprit = c.Get(top)
			}
			joined = c.metamethod("__concat", c.Get(first), c.Get(top), "concatenate", culprit)
		}
		c.SetTop(first - 1)
		c.Push(joined)
	}
	return 1
}

func lengthOperator(c call) int {
	switch v := c.Get(1).(type) {
	case lua.LString:
		return c.returnInt(len(v))
	case *lua.LTable:
		return c.returnInt(length(v))
	}
	c.m.raise("attempt to get length of a %s value", c.Get(1).Type())
	return 0
}

// length is "#", also for an array that runs on past lua.MaxArrayIndex.
func length(t *lua.LTable) int {
	present := t.Len()
	if present < lua.MaxArrayIndex-1 {
		return present
	}
	absent := 2 * present
	for absent < math.MaxInt32/2 && item(t, absent) != lua.LNil {
		present, absent = absent, 2*absent
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; item(t, middle) == lua.LNil {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

func item(t *lua.LTable, i int) lua.LValue {
	if 0 < i && i < lua.MaxArrayIndex {
		return t.RawGetInt(i)
	}
	return t.RawGetH(lua.LNumber(i))
}

func loopBound(c call) int {
	n, ok := c.toNumber(c.Get(1))
	if !ok {
		c.m.raise("'for' initial value, limit and step must be numbers")
	}
	return c.returnNumber(n)
}

// appendItems takes a table, how many items it has, and more items.
func appendItems(c call) int {
	t, had := c.writableTable(), c.int(2)
	for i := 3; i <= c.GetTop(); i++ {
		t.RawSetInt(had+i-2, c.Get(i))
	}
	return c.returns(t)
}
