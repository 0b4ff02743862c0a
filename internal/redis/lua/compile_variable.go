package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// variable is a local.
type variable struct {
	*usage
	name     string
	owner    *scope
	slot     int
	shadowed *variable
	// initial is its first value, if the compiler knows that.
	initial Value
}

type usage struct{ isRead, isAssigned, isCaptured bool }

// needsCell reports whether closures must share the local, rather than copy it.
func (u *usage) needsCell() bool { return u.isAssigned && u.isCaptured }

// declare brings a local into scope.
func (c *compiler) declare(name string) *variable {
	c.declared, c.nodes = c.declared+1, c.nodes+1
	if c.uses[c.declared] == nil {
		c.uses[c.declared] = new(usage)
	}
	s := c.current
	v := &variable{c.uses[c.declared], name, s, len(s.locals), c.visible[name], Nil}
	c.visible[name], s.locals = v, append(s.locals, v)
	s.slots = max(s.slots, len(s.locals))
	return v
}

func (c *compiler) declareAll(names []string) (declared []*variable) {
	for _, name := range names {
		declared = append(declared, c.declare(name))
	}
	return declared
}

// forgetFrom ends the scope of the locals from a slot on.
func (c *compiler) forgetFrom(slot int) {
	for _, v := range slices.Backward(c.current.locals[slot:]) {
		c.visible[v.name] = v.shadowed
	}
	c.current.locals = c.current.locals[:slot]
}

// initializer returns what gives a new local its first value.
func (v *variable) initializer() func(*Machine, Value) {
	slot := v.slot
	if v.needsCell() {
		return func(m *Machine, value Value) { m.stack[m.base+slot] = m.newCell(value) }
	}
	return func(m *Machine, value Value) { m.stack[m.base+slot] = value }
}

func (v *variable) declaration(value expression) statement {
	if !v.needsCell() {
		return writeSlot(v.slot, value)
	}
	return writeSlot(v.slot, func(m *Machine) Value { return m.newCell(value(m)) })
}

func readSlot(slot int) expression { return func(m *Machine) Value { return m.stack[m.base+slot] } }

func writeSlot(slot int, value expression) statement {
	return func(m *Machine) flow {
		v := value(m) // which may move the stack
		m.stack[m.base+slot] = v
		return proceeding
	}
}

// holder compiles the way to a local's cell, or to its value if it has none.
func (c *compiler) holder(at ast.PositionHolder, v *variable) expression {
	s := c.current
	if v.owner == s {
		return readSlot(v.slot)
	}
	i, ok := s.captureIndex[v]
	if !ok {
		i = len(s.captured)
		if i == maxCaptured {
			c.fail(at, "a function uses at most 255 outer locals")
		}
		v.isCaptured, s.captureIndex[v], s.captured = true, i, append(s.captured, v)
	}
	return func(m *Machine) Value { return m.captured[i] }
}

func (c *compiler) name(e *ast.IdentExpr) expression {
	v := c.visible[e.Value]
	if i := slices.Index(c.variables, e.Value); v == nil && i >= 0 {
		return func(m *Machine) Value { return *m.variables[i] }
	}
	if v == nil {
		name, at := NewField(e.Value), &site{line: e.Line()}
		return func(m *Machine) Value { return m.indexField(m.globals.Value(), name, at) }
	}
	v.isRead = true
	holder := c.holder(e, v)
	if !v.needsCell() {
		return holder
	}
	return func(m *Machine) Value { return *holder(m).cell() }
}

// known returns an expression's value, if that is the same in every run, and otherwise nil.
func (c *compiler) known(node ast.Expr) Value {
	switch e := node.(type) {
	case *ast.IdentExpr:
		v := c.visible[e.Value]
		if v == nil {
			return c.constants[e.Value]
		}
		if !v.isAssigned && c.isLastPass {
			return v.initial
		}
	case *ast.AttrGetExpr:
		key, isField := e.Key.(*ast.StringExpr)
		if _, isName := e.Object.(*ast.IdentExpr); isName && isField {
			return member(c.known(e.Object).Table(), key.Value)
		}
	case ast.ConstExpr:
		return c.literal(e)
	}
	return Nil
}

// setter compiles an assignment to a name.
func (c *compiler) setter(e *ast.IdentExpr) func(*Machine, Value) {
	v := c.visible[e.Value]
	if v == nil {
		name, at := Constant(e.Value), &site{line: e.Line()}
		return func(m *Machine, value Value) { m.setIndex(m.globals.Value(), name, value, at) }
	}
	v.isAssigned = true
	holder := c.holder(e, v)
	if !v.needsCell() {
		return v.initializer()
	}
	return func(m *Machine, value Value) { m.setCell(holder(m), value) }
}

// isOwnLocal reports whether an expression is a local of the current function. Lua reads
// such an operand only when the operator is applied.
func (c *compiler) isOwnLocal(e ast.Expr) bool {
	name, ok := e.(*ast.IdentExpr)
	return ok && c.visible[name.Value] != nil && c.visible[name.Value].owner == c.current
}

// describe names an operand as Lua's errors do, if it can.
func (c *compiler) describe(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.IdentExpr:
		switch {
		case c.isOwnLocal(e):
			return "local '" + e.Value + "'"
		case c.visible[e.Value] != nil:
			return "upvalue '" + e.Value + "'"
		}
		return "global '" + e.Value + "'"
	case *ast.AttrGetExpr:
		if key, ok := e.Key.(*ast.StringExpr); ok {
			return "field '" + key.Value + "'"
		}
		return "field '?'"
	}
	return ""
}
