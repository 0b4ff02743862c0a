package lua

import "math"

// shortcut is a quicker way to a library function's one result, for so many arguments. It
// gives nil to leave the call to the function itself.
type shortcut struct {
	arguments int
	apply     func(m *Machine, a, b Value) Value
}

// addShortcuts covers the functions that limiters call most.
func addShortcuts(toNumber Value, maths *Table) {
	toNumber.function().shortcut = &shortcut{1, func(m *Machine, a, _ Value) Value {
		if n, ok := m.ToNumber(a); ok {
			return Number(n)
		}
		return Nil
	}}
	member(maths, "floor").function().shortcut = &shortcut{1, func(_ *Machine, a, _ Value) Value { return numberIf(a.isNumber(), math.Floor(a.Number())) }}
	member(maths, "ceil").function().shortcut = &shortcut{1, func(_ *Machine, a, _ Value) Value { return numberIf(a.isNumber(), math.Ceil(a.Number())) }}
	member(maths, "max").function().shortcut = &shortcut{2, func(_ *Machine, a, b Value) Value { return numberOf(a, b, b.Number() > a.Number()) }}
	member(maths, "min").function().shortcut = &shortcut{2, func(_ *Machine, a, b Value) Value { return numberOf(a, b, b.Number() < a.Number()) }}
}

func numberIf(ok bool, n float64) Value {
	if !ok {
		return Nil
	}
	return Number(n)
}

func numberOf(a, b Value, isSecond bool) Value {
	switch {
	case !a.isNumber() || !b.isNumber():
		return Nil
	case isSecond:
		return b
	}
	return a
}
