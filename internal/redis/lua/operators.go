package lua

import (
	"math"
)

// The fields of a metatable.
var (
	metaIndex, metaNewIndex, metaCall = NewField("__index"), NewField("__newindex"), NewField("__call")
	metaEqual, metaLess, metaAtMost   = NewField("__eq"), NewField("__lt"), NewField("__le")
	metaConcat, metaToString          = NewField("__concat"), NewField("__tostring")
	metaMetatable                     = NewField("__metatable")

	metaArithmetic = [...]Field{
		add: NewField("__add"), subtract: NewField("__sub"), multiply: NewField("__mul"), divide: NewField("__div"),
		modulo: NewField("__mod"), power: NewField("__pow"), negate: NewField("__unm"),
	}
)

// maxDelegations bounds a chain of __index or __newindex tables.
const maxDelegations = 100

// site is where an operator stands, for its errors.
type site struct {
	line int
	// left and right describe its operands, such as "local 'x'". They may be empty.
	left, right string
}

func (m *Machine) metamethod(v Value, name Field) Value {
	if t := v.Table(); t != nil {
		return m.Field(t.meta, name)
	}
	return Nil
}

// refuse raises the error for an operand of the wrong type.
func (m *Machine) refuse(action string, v Value, description string) {
	if description == "" {
		m.raise("attempt to %s a %s value", action, v.Kind())
	}
	m.raise("attempt to %s %s (a %s value)", action, description, v.Kind())
}

// applyEither applies an operator that either operand defines, or else blames one of them.
func (m *Machine) applyEither(name Field, a, b Value, at *site, action string, isLeftFine bool) Value {
	m.line = at.line
	for _, operand := range [...]Value{a, b} {
		if method := m.metamethod(operand, name); method != Nil {
			return m.apply(method, a, b)
		}
	}
	if isLeftFine {
		m.refuse(action, b, at.right)
	}
	m.refuse(action, a, at.left)
	return Nil
}

type operator uint8

const (
	add operator = iota
	subtract
	multiply
	divide
	modulo
	power
	negate
)

func (op operator) apply(a, b float64) float64 {
	switch op {
	case add:
		return a + b
	case subtract:
		return a - b
	case multiply:
		return a * b
	case divide:
		return a / b
	case modulo:
		return a - float64(math.Floor(a/b)*b) // the conversion keeps Go from fusing the two steps
	case power:
		return math.Pow(a, b)
	default:
		return -a
	}
}

// arithmetic is for operands that are not both numbers.
func (m *Machine) arithmetic(op operator, a, b Value, at *site) Value {
	x, isLeftFine := m.ToNumber(a)
	if y, isRightFine := m.ToNumber(b); isLeftFine && isRightFine {
		return Number(op.apply(x, y))
	}
	return m.applyEither(metaArithmetic[op], a, b, at, "perform arithmetic on", isLeftFine)
}

// concatenate joins the values at the top of the stack from the right, and pops them.
func (m *Machine) concatenate(line int, descriptions []string) Value {
	bottom := len(m.stack) - len(descriptions)
	for top := len(m.stack); top > bottom+1; top = len(m.stack) {
		first := top
		for first > bottom && m.stack[first-1].isText() {
			first--
		}
		var joined Value
		if top-first > 1 {
			joined = m.joinValues(m.stack[first:])
		} else {
			first = top - 2
			at := site{line, descriptions[first-bottom], descriptions[first-bottom+1]}
			joined = m.applyEither(metaConcat, m.stack[first], m.stack[first+1], &at, "concatenate", m.stack[first].isText())
		}
		m.stack = append(m.stack[:first], joined)
	}
	return m.pop()
}

func (m *Machine) joinValues(values []Value) Value {
	texts := make([]string, 0, 8)
	for _, v := range values {
		text, _ := m.ToString(v)
		texts = append(texts, text)
	}
	return m.join(texts...)
}

func (m *Machine) join(texts ...string) Value {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	joined := m.newBytes(size)[:0]
	for _, text := range texts {
		joined = append(joined, text...)
	}
	return stringOver(joined)
}

// compareBy applies a comparison that both operands define alike.
func (m *Machine) compareBy(name Field, a, b Value) (holds, isDefined bool) {
	method := m.metamethod(a, name)
	if method == Nil || !method.rawEquals(m.metamethod(b, name)) {
		return false, false
	}
	return m.apply(method, a, b).isTrue(), true
}

func (m *Machine) equals(a, b Value, line int) bool {
	m.Spend(len(a.Text()) / (8 * BytesPerStep))
	if isSame := a.rawEquals(b); isSame || !a.is(KindTable) {
		return isSame
	}
	m.line = line
	holds, _ := m.compareBy(metaEqual, a, b)
	return holds
}

// precedes is "<", or "<=".
func (m *Machine) precedes(a, b Value, orEquals bool) bool {
	switch kind := a.Kind(); {
	case kind != b.Kind():
		m.raise("attempt to compare %s with %s", kind, b.Kind())
	case kind == KindNumber:
		return a.Number() < b.Number() || orEquals && a.Number() == b.Number()
	case kind == KindString:
		m.Spend(ItemSteps + min(len(a.Text()), len(b.Text()))/(4*BytesPerStep))
		return a.Text() < b.Text() || orEquals && a.Text() == b.Text()
	case orEquals:
		if holds, isDefined := m.compareBy(metaAtMost, a, b); isDefined {
			return holds
		}
		a, b = b, a // and so "not (b < a)"
	}
	holds, isDefined := m.compareBy(metaLess, a, b)
	if !isDefined {
		m.raise("attempt to compare two %s values", a.Kind())
	}
	return holds != orEquals
}

// index is object[key].
func (m *Machine) index(object, key Value, at *site) Value {
	m.line = at.line
	for description, tries := at.left, 0; tries < maxDelegations; description, tries = "", tries+1 {
		t := object.Table()
		switch {
		case object.is(KindString):
			t = m.stringMethods
		case t == nil:
			m.refuse("index", object, description)
		}
		if v := m.rawGet(t, key); v != Nil || t.meta == nil {
			return v
		}
		handler := m.Field(t.meta, metaIndex)
		switch {
		case handler == Nil:
			return Nil
		case handler.is(KindFunction):
			return m.apply(handler, object, key)
		}
		object = handler
	}
	m.raise("loop in gettable")
	return Nil
}

// setIndex is object[key] = value.
func (m *Machine) setIndex(object, key, value Value, at *site) {
	m.line = at.line
	for description, tries := at.left, 0; tries < maxDelegations; description, tries = "", tries+1 {
		t := object.Table()
		if t == nil {
			m.refuse("index", object, description)
		}
		place, handler := m.place(t, key), m.Field(t.meta, metaNewIndex)
		switch {
		case *place != Nil || handler == Nil:
			*place = value
			return
		case handler.is(KindFunction):
			m.apply(handler, object, key, value)
			return
		}
		object = handler
	}
	m.raise("loop in settable")
}
