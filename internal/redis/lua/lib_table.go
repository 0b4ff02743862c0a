package lua

import (
	"sort"
)

var tableLibrary = Library{
	"insert": tableInsert, "remove": tableRemove, "concat": tableConcat, "sort": tableSort, "maxn": tableMaxN,
	"foreach": tableForEach, "foreachi": tableForEachItem,
	"getn": func(c Call) int { return c.returnInt(c.length(c.table())) },
}

func tableInsert(c Call) int {
	t := c.writableTable()
	end := c.length(t) + 1
	at := end
	switch c.Count {
	case 2:
	case 3:
		at = c.Int(2)
	default:
		c.raise("wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		c.Spend(2)
		c.SetItem(t, i, c.Item(t, i-1))
	}
	c.SetItem(t, at, c.Argument(c.Count))
	return 0
}

func tableRemove(c Call) int {
	t := c.writableTable()
	last := c.length(t)
	at := c.intOr(2, last)
	if at < 1 || at > last {
		return 0
	}
	c.push(c.Item(t, at))
	for i := at; i < last; i++ {
		c.Spend(2)
		c.SetItem(t, i, c.Item(t, i+1))
	}
	c.SetItem(t, last, Nil)
	return 1
}

func tableConcat(c Call) int {
	separator := ""
	if c.has(2) {
		separator = c.string(2)
	}
	t, joined := c.table(), c.newBuilder()
	for i, last := c.intOr(3, 1), c.intOr(4, c.length(t)); i <= last; i++ {
		text, ok := c.ToString(c.Item(t, i))
		if !ok {
			c.raise("invalid value (%s) at index %d in table for 'concat'", c.Item(t, i).Kind(), i)
		}
		joined.add(text)
		if i < last {
			joined.add(separator)
		}
	}
	return c.Return(joined.value())
}

func (c Call) function(i int) Value {
	if !c.Argument(i).is(KindFunction) {
		c.wrongType(i, "function")
	}
	return c.Argument(i)
}

// tableSort works on a copy, which the comparison cannot reach.
func tableSort(c Call) int {
	t, less := c.writableTable(), Nil
	if c.has(2) {
		less = c.function(2)
	}
	sorted := c.NewTable(c.length(t), 0)
	c.push(sorted.Value())
	items := sorted.array
	for i := range items {
		items[i] = c.Item(t, i+1)
	}
	c.line = min(c.line, -c.line)
	sort.Slice(items, func(i, j int) bool {
		c.Spend(ItemSteps)
		if less == Nil {
			return c.precedes(items[i], items[j], false)
		}
		return c.callBack(less, items[i], items[j]).isTrue()
	})
	for i, value := range items {
		c.SetItem(t, i+1, value)
	}
	return 0
}

func tableMaxN(c Call) int {
	largest := 0.0
	for key := range c.Pairs(c.table()) {
		if key.isNumber() {
			largest = max(largest, key.Number())
		}
	}
	return c.returnNumber(largest)
}

func tableForEach(c Call) int {
	t, visit := c.table(), c.function(2)
	for key, value := range c.Pairs(t) {
		if result := c.callBack(visit, key, value); result != Nil {
			return c.Return(result)
		}
	}
	return 0
}

func tableForEachItem(c Call) int {
	t, visit := c.table(), c.function(2)
	for i := range c.length(t) {
		if result := c.callBack(visit, integer(i+1), c.Item(t, i+1)); result != Nil {
			return c.Return(result)
		}
	}
	return 0
}
