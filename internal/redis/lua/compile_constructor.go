package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// itemsPerBatch is how many of a constructor's items are stored together. It shows when
// a keyed field names an item's index.
const itemsPerBatch = 50

// constructorField has no key if it is an item.
type constructorField struct{ key, value expression }

func (c *compiler) constructor(e *ast.TableExpr) expression {
	var fields []constructorField
	var rest func(*Machine)
	items, others := 0, 0
	for i, f := range e.Fields {
		switch {
		case f.Key != nil:
			fields, others = append(fields, constructorField{c.expression(f.Key), c.expression(f.Value)}), others+1
		case i == len(e.Fields)-1 && c.isMultiple(f.Value):
			rest = c.multiple(f.Value)
		default:
			fields, items = append(fields, constructorField{value: c.expression(f.Value)}), items+1
		}
	}
	items, others = constructorSize(items), constructorSize(others)
	if others == 0 && rest == nil {
		return arrayConstructor(fields, items)
	}
	line := e.Line()
	return func(m *Machine) Value {
		t, stored := m.NewTable(items, others), 0
		m.push(t.Value())
		batch := len(m.stack)
		for _, f := range fields {
			if f.key != nil {
				m.push(f.key(m))
				value := f.value(m)
				m.line = line
				m.rawSet(t, m.pop(), value)
				continue
			}
			m.push(f.value(m))
			if len(m.stack) == batch+itemsPerBatch {
				m.setItems(t, stored, m.stack[batch:])
				m.stack, stored = m.stack[:batch], stored+itemsPerBatch
			}
		}
		if rest != nil {
			rest(m)
		}
		m.setItems(t, stored, m.stack[batch:])
		m.stack = m.stack[:batch-1]
		return t.Value()
	}
}

func arrayConstructor(fields []constructorField, size int) expression {
	return func(m *Machine) Value {
		t := m.NewTable(size, 0)
		m.push(t.Value())
		for i := range fields {
			t.array[i] = fields[i].value(m)
		}
		return m.pop()
	}
}
