package lua

import (
	"errors"
	"strings"
)

func baseLibrary() Library {
	iterators := Library{"next": next, "ipairs": nextItem}.values()
	next, nextItem := iterators["next"], iterators["ipairs"]
	return Library{
		"assert": baseAssert, "error": baseError, "pcall": basePcall, "xpcall": baseXpcall,
		"tonumber": baseToNumber, "tostring": baseToString, "select": baseSelect, "unpack": baseUnpack,
		"getmetatable": getMetatable, "setmetatable": setMetatable, "next": next.function().native,

		"type":   func(c Call) int { return c.Return(Constant(c.value(1).Kind().String())) },
		"pairs":  func(c Call) int { return c.Return(next, c.table().Value(), Nil) },
		"ipairs": func(c Call) int { return c.Return(nextItem, c.table().Value(), integer(0)) },
		"rawequal": func(c Call) int {
			c.Spend(len(c.value(1).Text()) / BytesPerStep)
			return c.Return(Bool(c.value(1).rawEquals(c.value(2))))
		},
		"rawget": func(c Call) int { return c.Return(c.rawGet(c.table(), c.value(2))) },
		"rawset": func(c Call) int { c.rawSet(c.table(), c.value(2), c.value(3)); return c.Return(c.Argument(1)) },
	}
}

func baseAssert(c Call) int {
	if !c.value(1).isTrue() {
		message := "assertion failed!"
		if c.has(2) {
			message = c.string(2)
		}
		c.throwAt(c.line, message)
	}
	return c.Count
}

func baseError(c Call) int {
	if level := c.intOr(2, 1); level > 0 && c.Argument(1).isText() {
		c.throwAt(c.lineAt(level), c.string(1))
	}
	c.Throw(c.Argument(1))
	return 0
}

// lineAt returns the line under way so many calls up, or at most 0 if that is not Lua's.
func (c Call) lineAt(level int) int {
	line, calls := c.line, len(c.callLines)
	for ; level > 1; level-- {
		switch {
		case line < 0: // a library function stands between
			line = -line
		case calls == 0:
			return 0
		default:
			calls--
			line = c.callLines[calls]
		}
	}
	return line
}

// protectedCall calls the function at a place in the stack. Its results replace it and
// its arguments, or else what it raised does.
func (c Call) protectedCall(at int) (succeeded bool) {
	line := c.line
	c.line, c.fuel = min(line, -line), c.fuel-2*ItemSteps
	err := c.Protect(func() { c.callForAll(at) })
	c.line = line
	if raised, ok := errors.AsType[*Error](err); ok {
		c.stack = append(c.stack[:at], raised.Value)
	} else if err != nil {
		c.Stop(err)
	}
	return err == nil
}

// ErrorField holds the text of an error that is a table, as redis.call's are.
var ErrorField = NewField("err")

func basePcall(c Call) int {
	c.value(1)
	succeeded := c.protectedCall(c.first)
	if !succeeded { // Redis unwraps the error of a redis.call
		if text := c.Field(c.stack[c.first].Table(), ErrorField); text.is(KindString) {
			c.stack[c.first] = text
		}
	}
	c.stack[c.first-1] = Bool(succeeded)
	return len(c.stack) - c.first + 1
}

func baseXpcall(c Call) int {
	c.stack = append(c.stack[:c.first], c.value(2), c.value(1))
	if c.protectedCall(c.first + 1) {
		c.stack[c.first] = True
		return len(c.stack) - c.first
	}
	if !c.protectedCall(c.first) {
		return c.Return(False, Constant("error in error handling"))
	}
	c.setTop(c.first + 1)
	return c.Return(False, c.stack[c.first])
}

func baseToNumber(c Call) int {
	base := 10
	if c.has(2) {
		base = int(int32(Truncate(c.number(2)))) // which wraps, as C's int does
	}
	if base == 10 {
		if n, ok := c.ToNumber(c.value(1)); ok {
			return c.returnNumber(n)
		}
		return c.Return(Nil)
	}
	text := c.string(1)
	if base < 2 || base > 36 {
		c.badArgument(2, "base out of range")
	}
	c.Spend(formatSteps + len(text))
	if n, ok := parseUnsigned(text, base); ok {
		return c.returnNumber(float64(n))
	}
	return c.Return(Nil)
}

func baseToString(c Call) int {
	v := c.value(1)
	if method := c.metamethod(v, metaToString); method != Nil {
		return c.Return(c.callBack(method, v))
	}
	if text, ok := c.ToString(v); ok {
		return c.Return(Constant(text))
	}
	c.Spend(formatSteps)
	return c.returnString(v.String())
}

func baseSelect(c Call) int {
	if strings.HasPrefix(c.Argument(1).Text(), "#") {
		return c.returnInt(c.Count - 1)
	}
	i := min(c.Int(1), c.Count)
	if i < 0 {
		i += c.Count
	}
	if i < 1 {
		c.badArgument(1, "index out of range")
	}
	return c.Count - i
}

func baseUnpack(c Call) int {
	t := c.table()
	first, last := c.intOr(2, 1), c.intOr(3, c.length(t))
	if last-first >= maxResults {
		c.raise("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		c.Spend(2)
		c.push(c.Item(t, i))
	}
	return max(0, last-first+1)
}

func next(c Call) int {
	t := c.table()
	key, value, _ := c.pairFrom(t, c.positionAfter(t, c.Argument(2)))
	if key == Nil {
		return c.Return(key)
	}
	return c.Return(key, value)
}

func nextItem(c Call) int {
	i := c.Int(2) + 1
	if value := c.Item(c.table(), i); value != Nil {
		return c.Return(integer(i), value)
	}
	return 0
}

// getMetatable hides those of strings and of read-only tables, which all scripts share.
func getMetatable(c Call) int {
	t := c.value(1).Table()
	if t == nil || t.meta == nil || t.isReadOnly {
		return c.Return(Nil)
	}
	if shown := c.Field(t.meta, metaMetatable); shown != Nil {
		return c.Return(shown)
	}
	return c.Return(t.meta.Value())
}

func setMetatable(c Call) int {
	t, meta := c.writableTable(), c.Argument(2)
	if c.Count < 2 || meta != Nil && !meta.is(KindTable) {
		c.badArgument(2, "nil or table expected")
	}
	if c.Field(t.meta, metaMetatable) != Nil {
		c.raise("cannot change a protected metatable")
	}
	if t.isKept {
		c.record(assignedMetatable, t.Value(), Nil)
	}
	t.meta = meta.Table()
	return c.Return(t.Value())
}
