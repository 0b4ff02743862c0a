package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// list is expressions in a row. The last may give any number of values.
type list struct {
	singles []operand
	rest    func(*Machine) // pushes them; nil if there is no such last
}

func (c *compiler) list(nodes []ast.Expr) (l list) {
	for i, node := range nodes {
		if i == len(nodes)-1 && c.isMultiple(node) {
			l.rest = c.multiple(node)
		} else {
			l.singles = append(l.singles, c.operand(node))
		}
	}
	return l
}

func (l *list) push(m *Machine) {
	for i := range l.singles {
		if single := &l.singles[i]; single.compute == nil {
			m.push(single.read(m))
		} else {
			m.push(single.compute(m))
		}
	}
	if l.rest != nil {
		l.rest(m)
	}
}

// pushExactly pushes n values, and returns where they begin.
func (l *list) pushExactly(m *Machine, n int) int {
	first := len(m.stack)
	l.push(m)
	m.setTop(first + n)
	return first
}

func (c *compiler) isMultiple(node ast.Expr) bool {
	switch e := node.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet && c.shortcutOf(e) == nil
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

func (c *compiler) multiple(node ast.Expr) func(*Machine) {
	c.descend(node)
	defer c.ascend()
	if e, ok := node.(*ast.FuncCallExpr); ok {
		call := c.call(e)
		return func(m *Machine) { m.callForAll(call.prepare(m)) }
	}
	c.useVarargs(node)
	return func(m *Machine) {
		m.Spend(m.base - m.varargs)
		m.stack = append(m.stack, m.stack[m.varargs:m.base]...)
	}
}

func (c *compiler) useVarargs(node ast.Expr) {
	if !c.current.hasVarargs {
		c.fail(node, "cannot use '...' outside a vararg function near '...'")
	}
	c.current.readsVarargs = true
}

func firstVararg(m *Machine) Value {
	if m.varargs == m.base {
		return Nil
	}
	return m.stack[m.varargs]
}
