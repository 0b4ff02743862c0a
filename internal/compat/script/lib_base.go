package script

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

var baseLibrary = library{
	"assert": baseAssert, "error": baseError, "pcall": basePcall, "xpcall": baseXpcall,
	"tonumber": baseToNumber, "tostring": baseToString, "select": baseSelect, "unpack": baseUnpack,
	"getmetatable": getMetatable, "setmetatable": setMetatable, "next": next,

	"type":     func(c call) int { return c.returnString(c.value(1).Type().String()) },
	"pairs":    func(c call) int { c.table(); return c.returns(c.m.next, c.Get(1), lua.LNil) },
	"ipairs":   func(c call) int { c.table(); return c.returns(c.m.ipairs, c.Get(1), lua.LNumber(0)) },
	"rawequal": func(c call) int { return c.returns(lua.LBool(c.value(1) == c.value(2))) },
	"rawget":   func(c call) int { return c.returns(c.table().RawGet(c.value(2))) },
	"rawset":   func(c call) int { c.RawSet(c.writableTable(), c.value(2), c.value(3)); return c.returns(c.Get(1)) },
}

func baseAssert(c call) int {
	if lua.LVIsFalse(c.value(1)) {
		message := "assertion failed!"
		if c.has(2) {
			message = c.string(2)
		}
		c.m.reserve(len(message))
		c.m.raise("%s", message)
	}
	return c.GetTop()
}

func baseError(c call) int {
	value := c.Get(1)
	if text, ok := toString(value); ok && c.intOr(2, 1) > 0 {
		c.m.reserve(len(text))
		value = lua.LString(position(c.LState, c.intOr(2, 1)) + text)
	}
	c.m.throw(value)
	return 0
}

func basePcall(c call) int {
	c.value(1)
	failure := c.m.pcall(c.LState)
	if failure == nil {
		c.Insert(lua.LTrue, 1)
		return c.GetTop()
	}
	if t, ok := failure.(*lua.LTable); ok { // Redis unwraps the error of a redis.call
		if text, ok := t.RawGetString("err").(lua.LString); ok {
			failure = text
		}
	}
	return c.returns(lua.LFalse, failure)
}

func baseXpcall(c call) int {
	handler := c.value(2)
	c.SetTop(1)
	failure := c.m.pcall(c.LState)
	if failure == nil {
		c.Insert(lua.LTrue, 1)
		return c.GetTop()
	}
	c.returns(handler, failure)
	if c.m.pcall(c.LState) != nil {
		return c.returns(lua.LFalse, lua.LString("error in error handling"))
	}
	return c.returns(lua.LFalse, c.Get(1))
}

func baseToNumber(c call) int {
	base := c.intOr(2, 10)
	if base == 10 {
		if n, ok := c.toNumber(c.value(1)); ok {
			return c.returnNumber(n)
		}
		return c.returns(lua.LNil)
	}
	if base < 2 || base > 36 {
		c.badArgument(2, "base out of range")
	}
	c.m.spend(len(c.string(1)) / bytesPerStep)
	digits := strings.TrimPrefix(strings.ToLower(strings.Trim(c.string(1), whitespace)), "+")
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return c.returnNumber(float64(n))
	}
	return c.returns(lua.LNil)
}

func baseToString(c call) int {
	if t, ok := c.value(1).(*lua.LTable); ok {
		if method := c.GetMetaField(t, "__tostring"); method != lua.LNil {
			return c.returns(c.apply(method, t))
		}
	}
	return c.returnString(plainString(c.Get(1)))
}

func baseSelect(c call) int {
	n := c.GetTop()
	if c.Get(1) == lua.LString("#") {
		return c.returnInt(n - 1)
	}
	i := min(c.int(1), n)
	if i < 0 {
		i += n
	}
	if i < 1 {
		c.badArgument(1, "index out of range")
	}
	return n - i
}

func baseUnpack(c call) int {
	t := c.table()
	first, last := c.intOr(2, 1), c.intOr(3, length(t))
	if last-first >= maxResults {
		c.m.raise("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		c.Push(item(t, i))
	}
	return max(0, last-first+1)
}

func next(c call) int {
	t, key := c.table(), c.Get(2)
	// gopher-lua loses its place if table.remove has shortened the array under it.
	if n, _ := key.(lua.LNumber); n >= 1 && n < lua.LNumber(lua.MaxArrayIndex) && n == lua.LNumber(int(n)) && t.RawGet(key) == lua.LNil && int(n) > t.Len() {
		key = lua.LNumber(t.Len())
		if t.Len() == 0 {
			key = lua.LNil
		}
	}
	key, value := t.Next(key)
	for t == c.m.globals && strings.ContainsAny(key.String(), "(.") { // the rewriter's own
		key, value = t.Next(key)
	}
	if key == lua.LNil {
		return c.returns(key)
	}
	return c.returns(key, value)
}

func nextItem(c call) int {
	i := c.int(2) + 1
	if value := item(c.table(), i); value != lua.LNil {
		return c.returns(lua.LNumber(i), value)
	}
	return 0
}

// getMetatable hides those of strings and of read-only tables, which all scripts share.
func getMetatable(c call) int {
	if t, ok := c.value(1).(*lua.LTable); ok && c.m.shownBy(t) == nil {
		return c.returns(c.GetMetatable(t))
	}
	return c.returns(lua.LNil)
}

func setMetatable(c call) int {
	t := c.writableTable()
	if kind := c.Get(2).Type(); c.GetTop() < 2 || kind != lua.LTNil && kind != lua.LTTable {
		c.badArgument(2, "nil or table expected")
	}
	if c.GetMetaField(t, "__metatable") != lua.LNil {
		c.m.raise("cannot change a protected metatable")
	}
	t.Metatable = c.Get(2)
	return c.returns(t)
}
