package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// expression gives one value, and leaves the stack as it was.
type expression func(*Machine) Value

func constant(v Value) expression { return func(*Machine) Value { return v } }

func (c *compiler) expression(node ast.Expr) expression {
	c.descend(node)
	defer c.ascend()
	if v := c.known(node); v != Nil {
		return constant(v)
	}
	switch e := node.(type) {
	case *ast.IdentExpr:
		return c.name(e)
	case *ast.Comma3Expr:
		c.useVarargs(e)
		return firstVararg
	case *ast.AttrGetExpr:
		return c.index(e)
	case *ast.TableExpr:
		return c.constructor(e)
	case *ast.FunctionExpr:
		return c.closure(e)
	case *ast.FuncCallExpr:
		return c.singleCall(e)
	case *ast.LogicalOpExpr:
		return c.logical(e)
	case *ast.RelationalOpExpr, *ast.UnaryNotOpExpr:
		holds := c.test(e)
		return func(m *Machine) Value { return Bool(holds(m)) }
	case *ast.ArithmeticOpExpr:
		return c.arithmetic(e)
	case *ast.StringConcatOpExpr:
		return c.concatenation(e)
	case *ast.UnaryMinusOpExpr:
		return c.negation(e)
	case *ast.UnaryLenOpExpr:
		return c.length(e)
	}
	return constant(Nil)
}

func (c *compiler) literal(node ast.Expr) Value {
	switch e := node.(type) {
	case *ast.TrueExpr:
		return True
	case *ast.FalseExpr:
		return False
	case *ast.StringExpr:
		return Constant(e.Value)
	case *ast.NumberExpr:
		n, ok := parseNumber(e.Value)
		if !ok {
			c.fail(e, "malformed number near '"+e.Value+"'")
		}
		return Number(n)
	}
	return Nil
}

// operand is an expression. Where compute is nil, it is a constant or else a local, and
// takes no call.
type operand struct {
	compute expression
	value   Value
	slot    int
}

func (c *compiler) operand(node ast.Expr) operand {
	compute := c.expression(node)
	if v := c.known(node); v != Nil {
		return operand{value: v, slot: -1}
	}
	if name, ok := node.(*ast.IdentExpr); ok && c.isOwnLocal(name) && !c.visible[name.Value].needsCell() {
		return operand{slot: c.visible[name.Value].slot}
	}
	return operand{compute: compute}
}

// read is for an operand with no compute.
func (o *operand) read(m *Machine) Value {
	if o.slot < 0 {
		return o.value
	}
	return m.stack[m.base+o.slot]
}

func (o *operand) get(m *Machine) Value {
	if o.compute == nil {
		return o.read(m)
	}
	return o.compute(m)
}

// operands are the two sides of an operator.
type operands struct {
	first, second operand
	// isLeftLate has the left one read after the right, as Lua reads a local.
	isLeftLate bool
	site
}

func (c *compiler) operands(operator, left, right ast.Expr) *operands {
	return &operands{c.operand(left), c.operand(right), c.isOwnLocal(left), site{operator.Line(), c.describe(left), c.describe(right)}}
}

func (o *operands) evaluate(m *Machine) (a, b Value) {
	switch {
	case o.second.compute == nil && o.first.compute == nil:
		return o.first.read(m), o.second.read(m)
	case o.second.compute == nil:
		a = o.first.compute(m)
		return a, o.second.read(m)
	case o.isLeftLate:
		b = o.second.compute(m)
		return o.first.get(m), b
	}
	m.push(o.first.get(m))
	b = o.second.compute(m)
	return m.pop(), b
}

func (c *compiler) index(e *ast.AttrGetExpr) expression {
	if key, ok := e.Key.(*ast.StringExpr); ok {
		object, name, at := c.expression(e.Object), NewField(key.Value), &site{line: e.Line(), left: c.describe(e.Object)}
		return func(m *Machine) Value { return m.indexField(object(m), name, at) }
	}
	o := c.operands(e, e.Object, e.Key)
	if key := o.second.value; key.isNumber() && o.first.compute != nil && key.Number() == float64(int32(key.Number())) { // as in ARGV[1]
		object, i := o.first.compute, int(key.Number())-1
		return func(m *Machine) Value {
			v := object(m)
			if t := v.Table(); t != nil && uint(i) < uint(len(t.array)) && t.array[i] != Nil {
				return t.array[i]
			}
			return m.index(v, key, &o.site)
		}
	}
	return func(m *Machine) Value {
		object, key := o.evaluate(m)
		if t := object.Table(); t != nil {
			if i, ok := t.arrayIndex(key); ok && t.array[i] != Nil {
				return t.array[i]
			}
		}
		return m.index(object, key, &o.site)
	}
}

// indexField is index for a key that is known beforehand.
func (m *Machine) indexField(object Value, name Field, at *site) Value {
	m.Spend(1 + len(name.name.Text())/(8*BytesPerStep))
	if v := m.Field(object.Table(), name); v != Nil {
		return v
	}
	return m.index(object, name.name, at)
}

var operators = map[string]operator{"+": add, "-": subtract, "*": multiply, "/": divide, "%": modulo, "^": power}

func (c *compiler) arithmetic(e *ast.ArithmeticOpExpr) expression {
	o, op := c.operands(e, e.Lhs, e.Rhs), operators[e.Operator]
	if op == power {
		c.unpaid += formatSteps
	}
	return func(m *Machine) Value {
		a, b := o.evaluate(m)
		if a.isNumber() && b.isNumber() {
			return Number(op.apply(a.Number(), b.Number()))
		}
		return m.arithmetic(op, a, b, &o.site)
	}
}

func (c *compiler) negation(e *ast.UnaryMinusOpExpr) expression {
	operand, at := c.expression(e.Expr), &site{line: e.Line(), left: c.describe(e.Expr)}
	return func(m *Machine) Value {
		v := operand(m)
		return m.arithmetic(negate, v, v, at)
	}
}

func (c *compiler) length(e *ast.UnaryLenOpExpr) expression {
	operand, line, description := c.expression(e.Expr), e.Line(), c.describe(e.Expr)
	return func(m *Machine) Value {
		v := operand(m)
		if t := v.Table(); t != nil {
			return integer(m.length(t))
		}
		if !v.is(KindString) {
			m.line = line
			m.refuse("get length of", v, description)
		}
		return integer(len(v.Text()))
	}
}

func (c *compiler) concatenation(e *ast.StringConcatOpExpr) expression {
	var parts []expression
	var descriptions []string
	for rest := ast.Expr(e); rest != nil; {
		part := rest
		rest = nil
		if chain, ok := part.(*ast.StringConcatOpExpr); ok {
			part, rest = chain.Lhs, chain.Rhs
		}
		parts, descriptions = append(parts, c.expression(part)), append(descriptions, c.describe(part))
	}
	line := e.Line()
	return func(m *Machine) Value {
		for _, part := range parts {
			m.push(part(m))
		}
		return m.concatenate(line, descriptions)
	}
}

func (c *compiler) logical(e *ast.LogicalOpExpr) expression {
	left, right, decisive := c.expression(e.Lhs), c.expression(e.Rhs), e.Operator == "or"
	return func(m *Machine) Value {
		if v := left(m); v.isTrue() == decisive {
			return v
		}
		return right(m)
	}
}

// test compiles an expression of which only the truth matters.
func (c *compiler) test(node ast.Expr) func(*Machine) bool {
	switch e := node.(type) {
	case *ast.RelationalOpExpr:
		return c.comparison(e)
	case *ast.UnaryNotOpExpr:
		operand := c.expression(e.Expr)
		return func(m *Machine) bool { return !operand(m).isTrue() }
	}
	value := c.expression(node)
	return func(m *Machine) bool { return value(m).isTrue() }
}

func (c *compiler) comparison(e *ast.RelationalOpExpr) func(*Machine) bool {
	o := c.operands(e, e.Lhs, e.Rhs)
	if wanted := e.Operator == "=="; wanted || e.Operator == "~=" {
		return func(m *Machine) bool {
			a, b := o.evaluate(m)
			return m.equals(a, b, o.line) == wanted
		}
	}
	isReversed, orEquals := e.Operator[0] == '>', len(e.Operator) == 2
	return func(m *Machine) bool {
		a, b := o.evaluate(m)
		if isReversed {
			a, b = b, a
		}
		if a.isNumber() && b.isNumber() {
			return a.Number() < b.Number() || orEquals && a.Number() == b.Number()
		}
		m.line = o.line
		return m.precedes(a, b, orEquals)
	}
}
