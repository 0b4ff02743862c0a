package script

import (
	"sort"

	lua "github.com/yuin/gopher-lua"
)

var tableLibrary = library{
	"insert": tableInsert, "remove": tableRemove, "concat": tableConcat, "sort": tableSort, "maxn": tableMaxN,
	"getn": func(c call) int { return c.returnInt(length(c.table())) },
}

func tableInsert(c call) int {
	t := c.writableTable()
	end := length(t) + 1
	at := end
	switch c.GetTop() {
	case 2:
	case 3:
		at = c.int(2)
	default:
		c.m.raise("wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		c.m.spend(1)
		t.RawSetInt(i, item(t, i-1))
	}
	t.RawSetInt(at, c.Get(-1))
	return 0
}

func tableRemove(c call) int {
	t := c.writableTable()
	last := length(t)
	at := c.intOr(2, last)
	if at < 1 || at > last {
		return 0
	}
	removed := item(t, at)
	for i := at; i < last; i++ {
		c.m.spend(1)
		t.RawSetInt(i, item(t, i+1))
	}
	t.RawSetInt(last, lua.LNil)
	if last < lua.MaxArrayIndex {
		t.Remove(0) // drops the array's last slot, a nil that every "#" would otherwise pass over
	}
	return c.returns(removed)
}

func tableConcat(c call) int {
	separator := ""
	if c.has(2) {
		separator = c.string(2)
	}
	t, joined := c.table(), c.newBuilder()
	for i, last := c.intOr(3, 1), c.intOr(4, length(t)); i <= last; i++ {
		text, ok := toString(item(t, i))
		if !ok {
			c.m.raise("invalid value (%s) at index %d in table for 'concat'", item(t, i).Type(), i)
		}
		joined.add(text)
		if i < last {
			joined.add(separator)
		}
	}
	return c.returns(joined.value())
}

func tableSort(c call) int {
	t, less := c.writableTable(), c.Get(2)
	if less != lua.LNil && less.Type() != lua.LTFunction {
		c.wrongType(2, "function")
	}
	var items []lua.LValue
	for i := range length(t) {
		c.m.spend(1)
		items = append(items, item(t, i+1))
	}
	sort.Slice(items, func(i, j int) bool {
		c.m.spend(1)
		if less == lua.LNil {
			return c.LessThan(items[i], items[j])
		}
		return lua.LVAsBool(c.apply(less, items[i], items[j]))
	})
	for i, value := range items {
		t.RawSetInt(i+1, value)
	}
	return 0
}

func tableMaxN(c call) int {
	var largest lua.LNumber
	c.table().ForEach(func(key, _ lua.LValue) {
		c.m.spend(1)
		if n, ok := key.(lua.LNumber); ok {
			largest = max(largest, n)
		}
	})
	return c.returns(largest)
}
