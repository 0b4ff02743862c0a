package lua

import (
	"iter"
	"math"
)

// Table is laid out as Lua 5.1's: an array, and a hash table whose chains run through its
// own nodes. It also hashes and grows as that does, since the layout shows: it decides the
// order of pairs, and what "#" makes of holes.
type Table struct {
	array []Value
	nodes []node // none, or a power of two
	meta  *Table
	// unused is where the search for a free node goes on, downward.
	unused int32
	mark   uint32
	// A script gets an error if it changes a read-only table. Changes to a kept one are recorded.
	isReadOnly, isKept bool
}

// node keeps its key when its value becomes nil, so that a traversal can go on from it.
type node struct {
	key, value Value
	hash       uint32
	next       int32 // an index plus one, or 0 at the end of a chain
}

// Field is a string key, with its hash worked out.
type Field struct {
	name Value
	hash uint32
}

// NewField returns the key for a name.
func NewField(name string) Field { return Field{Constant(name), hashOf(Constant(name))} }

func hashOf(key Value) uint32 {
	switch key.Kind() {
	case KindString:
		text := key.Text()
		h := uint32(len(text))
		for i := len(text) - 1; i >= 0; i-- {
			h ^= h<<5 + h>>2 + uint32(text[i])
		}
		return h
	case KindNumber:
		if key.Number() == 0 { // of either sign
			return 0
		}
		return uint32(key.bits) + uint32(key.bits>>32)
	case KindBoolean:
		return uint32(key.bits)
	default:
		return uint32(key.address())
	}
}

func (m *Machine) hash(key Value) uint32 {
	m.Spend(2 + len(key.Text())/2)
	return hashOf(key)
}

// home is where a key's chain begins. The low bits of numbers and addresses say little.
func (t *Table) home(key Value, hash uint32) int32 {
	mask := uint32(len(t.nodes) - 1)
	if key.is(KindString) || key.is(KindBoolean) {
		return int32(hash & mask)
	}
	return int32(hash % (mask | 1))
}

// find returns the index of a key's node, or -1.
func (m *Machine) find(t *Table, key Value, hash uint32) int32 {
	if len(t.nodes) == 0 {
		return -1
	}
	i := t.home(key, hash)
	for i >= 0 && (t.nodes[i].hash != hash || !t.nodes[i].key.rawEquals(key)) {
		i = t.nodes[i].next - 1
		m.Spend(2) // a script can make chains as long as it likes
	}
	return i
}

// arrayIndex returns where in the array a key belongs, if it does.
func (t *Table) arrayIndex(key Value) (int, bool) {
	i := int(key.Number())
	return i - 1, key.isNumber() && uint(i-1) < uint(len(t.array)) && float64(i) == key.Number()
}

func (m *Machine) rawGet(t *Table, key Value) Value {
	if i, ok := t.arrayIndex(key); ok {
		return t.array[i]
	}
	return m.Field(t, Field{key, m.hash(key)})
}

// Field is t.name, without metamethods. A nil table has no fields.
func (m *Machine) Field(t *Table, f Field) Value {
	if t != nil {
		if i := m.find(t, f.name, f.hash); i >= 0 {
			return t.nodes[i].value
		}
	}
	return Nil
}

// Item is t[i], without metamethods.
func (m *Machine) Item(t *Table, i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return m.rawGet(t, integer(i))
}

// place is locate for a script's write.
func (m *Machine) place(t *Table, key Value) *Value {
	m.checkWritable(t)
	if t.isKept {
		key = m.record(assignedKey, t.Value(), key)
	}
	return m.locate(t, key)
}

// locate returns where a key's value goes, which it makes if need be.
func (m *Machine) locate(t *Table, key Value) *Value {
	if i, ok := t.arrayIndex(key); ok {
		return &t.array[i]
	}
	hash := m.hash(key)
	switch i := m.find(t, key, hash); {
	case i >= 0:
		return &t.nodes[i].value
	case key == Nil:
		m.raise("table index is nil")
	case key.isNumber() && math.IsNaN(key.Number()):
		m.raise("table index is NaN")
	}
	return m.insert(t, key, hash)
}

func (m *Machine) rawSet(t *Table, key, value Value) { *m.place(t, key) = value }

// SetItem sets t[i], without metamethods.
func (m *Machine) SetItem(t *Table, i int, value Value) {
	if uint(i-1) < uint(len(t.array)) && !t.isKept { // a read-only table has no array
		t.array[i-1] = value
	} else {
		m.rawSet(t, integer(i), value)
	}
}

// IsArray reports whether a table is sure to have no keys but 1, 2, 3 and so on.
func (t *Table) IsArray() bool { return len(t.nodes) == 0 }

// length is "#": any index whose value is there, while the next one's is not.
func (m *Machine) length(t *Table) int {
	present, absent := 0, len(t.array)
	if absent == 0 || t.array[absent-1] != Nil {
		if len(t.nodes) == 0 {
			return absent
		}
		for present, absent = absent, absent+1; m.Item(t, absent) != Nil; present, absent = absent, 2*absent {
			if absent > math.MaxInt32/2 {
				return m.CountItems(t)
			}
		}
	}
	for absent-present > 1 {
		m.fuel--
		if middle := (present + absent) / 2; m.Item(t, middle) == Nil {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

// CountItems counts a table's items up to the first nil.
func (m *Machine) CountItems(t *Table) (n int) {
	for n < len(t.array) && t.array[n] != Nil {
		n++
	}
	for !t.IsArray() && m.Item(t, n+1) != Nil {
		n++
	}
	m.Spend(n)
	return n
}

// CountPairs counts a table's keys.
func (m *Machine) CountPairs(t *Table) (n int) {
	for range m.Pairs(t) {
		n++
	}
	return n
}

// pairFrom returns the first pair at or after a position, which counts the array and then
// the nodes, and the position after it. At the end the key is nil.
func (m *Machine) pairFrom(t *Table, at int) (key, value Value, next int) {
	for ; at < len(t.array)+len(t.nodes); at++ {
		m.Spend(1)
		if at >= len(t.array) {
			key, value = t.nodes[at-len(t.array)].key, t.nodes[at-len(t.array)].value
		} else {
			key, value = integer(at+1), t.array[at]
		}
		if value != Nil {
			return key, value, at + 1
		}
	}
	return Nil, Nil, at
}

// positionAfter returns where a traversal goes on from a key.
func (m *Machine) positionAfter(t *Table, key Value) int {
	if i, ok := t.arrayIndex(key); ok {
		return i + 1
	}
	if key == Nil {
		return 0
	}
	i := m.find(t, key, m.hash(key))
	if i < 0 {
		m.Throw(Constant("invalid key to 'next'"))
	}
	return len(t.array) + int(i) + 1
}

// Pairs yields a table's keys and values.
func (m *Machine) Pairs(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for key, value, at := m.pairFrom(t, 0); key != Nil && yield(key, value); {
			key, value, at = m.pairFrom(t, at)
		}
	}
}
