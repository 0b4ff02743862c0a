package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// loopBody leaves the body's locals in scope.
func (c *compiler) loopBody(nodes []ast.Stmt) statement {
	c.current.loops++
	defer func() { c.current.loops-- }()
	return c.statements(nodes)
}

// loopTest compiles a condition that pays for itself each time.
func (c *compiler) loopTest(node ast.Expr) func(*Machine) bool {
	outer := c.unpaid
	holds := c.test(node)
	steps := c.unpaid - outer
	c.unpaid = outer
	return func(m *Machine) bool {
		m.fuel -= steps
		return holds(m)
	}
}

// afterLoop is how a loop ends whose body has not proceeded.
func (f flow) afterLoop() flow {
	if f == breaking {
		return proceeding
	}
	return f
}

func (c *compiler) whileLoop(s *ast.WhileStmt) statement {
	defer c.forgetFrom(len(c.current.locals))
	holds, body := c.loopTest(s.Condition), c.loopBody(s.Stmts)
	return func(m *Machine) flow {
		for holds(m) {
			if f := body(m); f != proceeding {
				return f.afterLoop()
			}
		}
		return proceeding
	}
}

func (c *compiler) repeatLoop(s *ast.RepeatStmt) statement {
	defer c.forgetFrom(len(c.current.locals))
	body, isDone := c.loopBody(s.Stmts), c.loopTest(s.Condition)
	return func(m *Machine) flow {
		for {
			if f := body(m); f != proceeding || isDone(m) {
				return f.afterLoop()
			}
		}
	}
}

func (c *compiler) numericLoop(s *ast.NumberForStmt) statement {
	defer c.forgetFrom(len(c.current.locals))
	bounds, line := list{singles: []operand{c.operand(s.Init), c.operand(s.Limit), {value: integer(1), slot: -1}}}, s.Line()
	if s.Step != nil {
		bounds.singles[2] = c.operand(s.Step)
	}
	initialize := c.declare(s.Name).initializer()
	body := c.loopBody(s.Stmts)
	return func(m *Machine) flow {
		first := bounds.pushExactly(m, 3)
		m.line = line
		start, limit, step := m.loopBound(first, "initial value"), m.loopBound(first+1, "limit"), m.loopBound(first+2, "step")
		m.stack = m.stack[:first]
		// Lua steps back once before it starts, and the rounding shows.
		for i := start - step + step; step > 0 && i <= limit || !(step > 0) && limit <= i; i += step {
			initialize(m, Number(i))
			m.fuel--
			if f := body(m); f != proceeding {
				return f.afterLoop()
			}
		}
		return proceeding
	}
}

func (m *Machine) loopBound(at int, name string) float64 {
	n, ok := m.ToNumber(m.stack[at])
	if !ok {
		m.raise("'for' %s must be a number", name)
	}
	return n
}

func (c *compiler) genericLoop(s *ast.GenericForStmt) statement {
	state, line, count := len(c.current.locals), s.Line(), len(s.Names)
	defer c.forgetFrom(state)
	values := c.list(s.Exprs)
	start, initialize := c.initializers([]string{"(iterator)", "(state)", "(control)"}), c.initializers(s.Names)
	body := c.loopBody(s.Stmts)
	return func(m *Machine) flow {
		start(m, values.pushExactly(m, 3))
		for at := len(m.stack); ; {
			m.stack, m.line = append(m.stack, m.stack[m.base+state:][:3]...), line
			m.callForAll(at)
			m.setTop(at + count)
			if m.stack[at] == Nil {
				m.stack = m.stack[:at]
				return proceeding
			}
			m.stack[m.base+state+2], m.fuel = m.stack[at], m.fuel-count
			initialize(m, at)
			if f := body(m); f != proceeding {
				return f.afterLoop()
			}
		}
	}
}
