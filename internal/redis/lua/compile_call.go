package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// callSite is a call in the source.
type callSite struct {
	// callee gives the function, or else the object whose method is called.
	callee      expression
	method      *Field
	arguments   list
	description string
	site
}

func (c *compiler) call(e *ast.FuncCallExpr) *callSite {
	call := &callSite{site: site{line: e.Line()}}
	if e.Func != nil {
		call.callee, call.description = c.expression(e.Func), c.describe(e.Func)
	} else {
		call.callee, call.left = c.expression(e.Receiver), c.describe(e.Receiver)
		call.method, call.description = new(NewField(e.Method)), "method '"+e.Method+"'"
	}
	call.arguments = c.list(e.Args)
	return call
}

// prepare pushes the function and its arguments, and returns where they begin.
func (call *callSite) prepare(m *Machine) int {
	at, callee := len(m.stack), call.callee(m)
	if call.method == nil {
		m.push(callee)
	} else {
		method := m.indexField(callee, *call.method, &call.site)
		m.stack = append(m.stack, method, callee)
	}
	call.arguments.push(m)
	m.line = call.line
	if !m.stack[at].is(KindFunction) {
		m.resolveCall(at, call.description)
	}
	return at
}

// shortcutOf returns nil unless the call is of a library function that has one.
func (c *compiler) shortcutOf(e *ast.FuncCallExpr) *shortcut {
	if f := c.known(e.Func).function(); f != nil {
		return f.shortcut
	}
	return nil
}

// singleCall compiles a call for its first result.
func (c *compiler) singleCall(e *ast.FuncCallExpr) expression {
	quick, callee := c.shortcutOf(e), c.known(e.Func)
	if quick != nil && len(e.Args) == quick.arguments && !c.isMultiple(e.Args[len(e.Args)-1]) {
		return c.shortCall(e, callee, quick)
	}
	call := c.call(e)
	if !callee.is(KindFunction) {
		return func(m *Machine) Value { return m.callForOne(call.prepare(m)) }
	}
	c.unpaid += ItemSteps
	return func(m *Machine) (result Value) {
		at := len(m.stack)
		m.push(callee)
		call.arguments.push(m)
		m.line = call.line
		if results := callee.function().native(Call{m, at + 1, len(m.stack) - at - 1}); results > 0 {
			result = m.stack[len(m.stack)-results]
		}
		m.stack = m.stack[:at]
		return result
	}
}

func (c *compiler) shortCall(e *ast.FuncCallExpr, callee Value, quick *shortcut) expression {
	o := &operands{first: c.operand(e.Args[0]), second: operand{slot: -1}, site: site{line: e.Line()}}
	if quick.arguments == 2 {
		o.second = c.operand(e.Args[1])
	}
	return func(m *Machine) Value {
		a, b := o.evaluate(m)
		if result := quick.apply(m, a, b); result != Nil {
			return result
		}
		m.line = o.line
		return m.apply(callee, []Value{a, b}[:quick.arguments]...)
	}
}
