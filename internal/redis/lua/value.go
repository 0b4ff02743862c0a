package lua

import (
	"fmt"
	"math"
	"unsafe"
)

// Kind is a value's type.
type Kind uint8

// The kinds of value.
const (
	KindNil Kind = iota
	KindBoolean
	KindNumber
	KindString
	KindTable
	KindFunction
	KindUserdata
	// kindCell holds a local that closures share. No script ever sees one.
	kindCell
)

func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "string", "table", "function", "userdata", "cell"}[k]
}

// Value is any Lua value, in two words, so that making one allocates nothing. The zero
// Value is nil. What a machine makes lasts until its Reset, and must not be kept past it.
//
// All of the package's unsafe code is in this file.
type Value struct {
	// pointer is numberMark, or a string's bytes, or a table, function or cell.
	pointer unsafe.Pointer
	// bits is a number. Otherwise it is the kind, above a string's length or a boolean's truth.
	bits uint64
}

const kindShift = 56

var numberMark byte

// The values that need no machine.
var (
	Nil   Value
	False = Value{bits: falseBits}
	True  = Value{bits: falseBits + 1}
	// null is cjson.null, the only userdata.
	null = Value{bits: uint64(KindUserdata) << kindShift}
)

// keptCellBits are those of a cell that outlasts its run.
const keptCellBits = uint64(kindCell)<<kindShift | 1

const falseBits = uint64(KindBoolean) << kindShift

// Bool returns True or False.
func Bool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Number returns a number as a value.
func Number(n float64) Value { return Value{unsafe.Pointer(&numberMark), math.Float64bits(n)} }

func integer(n int) Value { return Number(float64(n)) }

// Constant returns a string that is not charged to any run. For others, see Machine.NewString.
func Constant(text string) Value {
	return Value{unsafe.Pointer(unsafe.StringData(text)), uint64(KindString)<<kindShift | uint64(len(text))}
}

// stringOver returns a string of bytes that will not change while it lasts.
func stringOver(text []byte) Value { return Constant(unsafe.String(unsafe.SliceData(text), len(text))) }

// Value returns the table as a value.
func (t *Table) Value() Value { return Value{unsafe.Pointer(t), uint64(KindTable) << kindShift} }

func (f *function) value() Value { return Value{unsafe.Pointer(f), uint64(KindFunction) << kindShift} }

func cellAt(content *Value) Value {
	return Value{unsafe.Pointer(content), uint64(kindCell) << kindShift}
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.isNumber() {
		return KindNumber
	}
	return Kind(v.bits >> kindShift)
}

func (v Value) isNumber() bool { return v.pointer == unsafe.Pointer(&numberMark) }

func (v Value) is(kind Kind) bool { return Kind(v.bits>>kindShift) == kind && !v.isNumber() }

func (v Value) isTrue() bool { return v.pointer != nil || v.bits > falseBits }

// isText reports whether ".." takes the value.
func (v Value) isText() bool { return v.isNumber() || v.is(KindString) }

// Number means nothing unless the value is a number.
func (v Value) Number() float64 { return math.Float64frombits(v.bits) }

// Text is empty unless the value is a string.
func (v Value) Text() string {
	if !v.is(KindString) {
		return ""
	}
	return unsafe.String((*byte)(v.pointer), v.bits&(1<<kindShift-1))
}

// Table is nil unless the value is a table.
func (v Value) Table() *Table {
	if !v.is(KindTable) {
		return nil
	}
	return (*Table)(v.pointer)
}

// function is nil unless the value is a function.
func (v Value) function() *function {
	if !v.is(KindFunction) {
		return nil
	}
	return (*function)(v.pointer)
}

// cell is nil unless the value is a cell.
func (v Value) cell() *Value {
	if !v.is(kindCell) {
		return nil
	}
	return (*Value)(v.pointer)
}

func (v Value) address() uintptr { return uintptr(v.pointer) }

// rawEquals is "==" without metamethods. Go's own == serves only for nil and booleans.
func (v Value) rawEquals(other Value) bool {
	if v.isNumber() {
		return other.isNumber() && v.Number() == other.Number()
	}
	return v.bits == other.bits && (v.pointer == other.pointer || v.is(KindString) && other.is(KindString) && v.Text() == other.Text())
}

// String is tostring, without metamethods.
func (v Value) String() string {
	switch kind := v.Kind(); kind {
	case KindNil:
		return "nil"
	case KindBoolean:
		return fmt.Sprint(v.isTrue())
	case KindNumber:
		return string(appendNumber(nil, v.Number()))
	case KindString:
		return v.Text()
	case KindUserdata:
		return "userdata: (nil)"
	default:
		return fmt.Sprintf("%s: %#x", kind, v.address())
	}
}
