package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// statement begins with nothing on the stack above the function's locals, and leaves it so
// unless it returns.
type statement func(*Machine) flow

// flow is how a statement ends.
type flow uint8

const (
	proceeding flow = iota
	breaking
	returning   // with the results on the stack
	tailCalling // with a function and its arguments on the stack
)

// block compiles statements in a scope of their own.
func (c *compiler) block(nodes []ast.Stmt) statement {
	defer c.forgetFrom(len(c.current.locals))
	return c.statements(nodes)
}

func (c *compiler) statements(nodes []ast.Stmt) statement {
	outer := c.unpaid
	c.unpaid = 1
	compiled := make([]statement, len(nodes))
	for i, node := range nodes {
		compiled[i] = c.statement(node)
	}
	steps := c.unpaid
	c.unpaid = outer
	return sequence(compiled, steps)
}

func sequence(statements []statement, steps int) statement {
	return func(m *Machine) flow {
		m.Spend(steps)
		for _, s := range statements {
			if f := s(m); f != proceeding {
				return f
			}
		}
		return proceeding
	}
}

func (c *compiler) statement(node ast.Stmt) statement {
	c.descend(node)
	defer c.ascend()
	switch s := node.(type) {
	case *ast.LocalAssignStmt:
		return c.localAssignment(s)
	case *ast.AssignStmt:
		return c.assignment(s)
	case *ast.FuncDefStmt:
		return c.definition(s)
	case *ast.FuncCallStmt:
		call := c.expression(s.Expr)
		return func(m *Machine) flow { call(m); return proceeding }
	case *ast.DoBlockStmt:
		return c.block(s.Stmts)
	case *ast.IfStmt:
		return c.branch(s)
	case *ast.WhileStmt:
		return c.whileLoop(s)
	case *ast.RepeatStmt:
		return c.repeatLoop(s)
	case *ast.NumberForStmt:
		return c.numericLoop(s)
	case *ast.GenericForStmt:
		return c.genericLoop(s)
	case *ast.ReturnStmt:
		return c.results(s)
	case *ast.BreakStmt:
		if c.current.loops == 0 {
			c.fail(s, "no loop to break")
		}
		return func(*Machine) flow { return breaking }
	}
	c.fail(node, "Lua 5.1 has no goto")
	return nil
}

func (c *compiler) branch(s *ast.IfStmt) statement {
	holds, then, otherwise := c.test(s.Condition), c.block(s.Then), c.block(s.Else)
	if len(s.Else) == 0 {
		return func(m *Machine) flow {
			if holds(m) {
				return then(m)
			}
			return proceeding
		}
	}
	return func(m *Machine) flow {
		if holds(m) {
			return then(m)
		}
		return otherwise(m)
	}
}

func (c *compiler) results(s *ast.ReturnStmt) statement {
	if len(s.Exprs) == 1 {
		if e, ok := s.Exprs[0].(*ast.FuncCallExpr); ok && c.isMultiple(e) {
			call := c.call(e)
			return func(m *Machine) flow {
				at := call.prepare(m)
				if m.stack[at].function().prototype != nil {
					return tailCalling
				}
				m.callForAll(at) // from this frame, which its errors name
				return returning
			}
		}
	}
	values := c.list(s.Exprs)
	return func(m *Machine) flow { values.push(m); return returning }
}

func (c *compiler) localAssignment(s *ast.LocalAssignStmt) statement {
	if s.LastLine() != 0 { // all that the parser leaves of "local function", whose body sees the name
		name := &ast.IdentExpr{Value: s.Names[0]}
		declare := c.declare(name.Value).declaration(constant(Nil))
		return sequence([]statement{declare, c.assignTo(name, func() expression { return c.expression(s.Exprs[0]) })}, 1)
	}
	if len(s.Names) == 1 && len(s.Exprs) == 1 {
		value, initial := c.expression(s.Exprs[0]), c.known(s.Exprs[0])
		v := c.declare(s.Names[0])
		v.initial = initial
		return v.declaration(value)
	}
	values := c.list(s.Exprs)
	initialize, count := c.initializers(s.Names), len(s.Names)
	return func(m *Machine) flow {
		initialize(m, values.pushExactly(m, count))
		return proceeding
	}
}

// initializers declares locals. What it returns pops their values, from a place in the stack on.
func (c *compiler) initializers(names []string) func(m *Machine, first int) {
	var all []func(*Machine, Value)
	for _, v := range c.declareAll(names) {
		all = append(all, v.initializer())
	}
	c.unpaid += len(all)
	return func(m *Machine, first int) {
		for i, initialize := range all {
			initialize(m, m.stack[first+i])
		}
		m.stack = m.stack[:first]
	}
}

func (c *compiler) definition(s *ast.FuncDefStmt) statement {
	if s.Name.Func != nil {
		return c.assignTo(s.Name.Func, func() expression { return c.closure(s.Func) })
	}
	method := &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
	method.SetLine(s.Line())
	return c.assignTo(method, func() expression { return c.closure(s.Func, "self") })
}

// assignTo compiles an assignment of one value.
func (c *compiler) assignTo(node ast.Expr, compileValue func() expression) statement {
	to, value := c.target(node, true), compileValue()
	if to.prepare == nil {
		return func(m *Machine) flow { to.assign(m, value(m)); return proceeding }
	}
	return func(m *Machine) flow {
		to.prepare(m)
		to.assign(m, value(m))
		return proceeding
	}
}

// assignment works out all targets and values, and then assigns from the right.
func (c *compiler) assignment(s *ast.AssignStmt) statement {
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		return c.assignTo(s.Lhs[0], func() expression { return c.expression(s.Rhs[0]) })
	}
	var targets []target
	for _, node := range s.Lhs {
		targets = append(targets, c.target(node, false))
	}
	values := c.list(s.Rhs)
	return func(m *Machine) flow {
		// The values go under what the targets push, so that each target can pop its own.
		first := len(m.stack)
		m.setTop(first + len(targets))
		for _, to := range targets {
			if to.prepare != nil {
				to.prepare(m)
			}
		}
		at := values.pushExactly(m, len(targets))
		copy(m.stack[first:], m.stack[at:])
		m.stack = m.stack[:at]
		for i, to := range slices.Backward(targets) {
			to.assign(m, m.stack[first+i])
		}
		m.stack = m.stack[:first]
		return proceeding
	}
}

// target is the left side of an assignment. For a field, prepare pushes the table and the
// key, and assign pops them.
type target struct {
	prepare func(*Machine)
	assign  func(*Machine, Value)
}

func (c *compiler) target(node ast.Expr, isAlone bool) target {
	c.descend(node)
	defer c.ascend()
	field, ok := node.(*ast.AttrGetExpr)
	if !ok {
		name, _ := node.(*ast.IdentExpr)
		return target{assign: c.setter(name)}
	}
	o := c.operands(field, field.Object, field.Key)
	isObjectLate, isKeyLate := isAlone && o.isLeftLate, isAlone && c.isOwnLocal(field.Key)
	prepare := func(m *Machine) {
		object, key := o.evaluate(m)
		m.stack = append(m.stack, object, key)
	}
	return target{prepare, func(m *Machine, value Value) {
		key, object := m.pop(), m.pop()
		if isObjectLate {
			object = o.first.get(m)
		}
		if isKeyLate {
			key = o.second.get(m)
		}
		m.setIndex(object, key, value, &o.site)
	}}
}
