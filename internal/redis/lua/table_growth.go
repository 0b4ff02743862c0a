package lua

import (
	"math/bits"
	"slices"
)

// NewTable returns a table with room for so many items, and so many other keys.
func (m *Machine) NewTable(items, others int) *Table {
	m.charge(tableSize + items*valueSize)
	t := &m.tables.take(1)[0]
	t.array = m.values.take(items)
	if others > 0 {
		m.makeNodes(t, others)
	}
	return t
}

// NewRecord returns a table with one field.
func (m *Machine) NewRecord(f Field, value Value) Value {
	t := m.NewTable(0, 1)
	t.nodes[0] = node{key: f.name, value: value, hash: f.hash}
	return t.Value()
}

func (m *Machine) makeNodes(t *Table, keys int) {
	t.nodes = nil
	if keys > 0 {
		size := 1 << bits.Len(uint(keys-1))
		m.charge(size * nodeSize)
		t.nodes = m.nodes.take(size)
	}
	t.unused = int32(len(t.nodes))
}

// insert adds a key that the table lacks, and that does not belong in its array. If the
// key's home is taken by a guest from another chain, the guest moves out.
func (m *Machine) insert(t *Table, key Value, hash uint32) *Value {
	at := int32(-1)
	if len(t.nodes) > 0 {
		at = t.home(key, hash)
	}
	if at < 0 || t.nodes[at].value != Nil {
		spare := t.takeUnused()
		if spare < 0 {
			m.makeRoom(t, key)
			return m.locate(t, key)
		}
		occupant := &t.nodes[at]
		if before := t.home(occupant.key, occupant.hash); before == at {
			t.nodes[spare].next, occupant.next, at = occupant.next, spare+1, spare
		} else {
			for t.nodes[before].next != at+1 {
				m.Spend(2)
				before = t.nodes[before].next - 1
			}
			t.nodes[before].next, t.nodes[spare], *occupant = spare+1, *occupant, node{}
		}
	}
	m.fuel -= 2 * ItemSteps
	t.nodes[at].key, t.nodes[at].hash = key, hash
	return &t.nodes[at].value
}

// takeUnused returns a node that has never had a key, or -1.
func (t *Table) takeUnused() int32 {
	for t.unused > 0 {
		t.unused--
		if t.nodes[t.unused].key == Nil {
			return t.unused
		}
	}
	return -1
}

// maxArrayBits bounds the keys that an array may take.
const maxArrayBits = 26

// rebalance makes room for one more key. The array gets the largest power of two that
// would be over half full, and the nodes take the rest.
func (m *Machine) rebalance(t *Table, added Value) {
	var byBits [maxArrayBits + 1]int // how many keys lie above one power of two, up to the next
	total := 0
	count := func(key Value) {
		total++
		if i := int(key.Number()); key.isNumber() && float64(i) == key.Number() && 1 <= i && i <= 1<<maxArrayBits {
			byBits[bits.Len(uint(i-1))]++
		}
	}
	count(added)
	for key := range m.Pairs(t) {
		count(key)
	}
	size, inArray := 0, 0
	for i, within := 0, 0; i < len(byBits) && 1<<i/2 < total; i++ {
		within += byBits[i]
		if byBits[i] > 0 && within > 1<<i/2 {
			size, inArray = 1<<i, within
		}
	}
	m.resize(t, size, total-inArray)
}

func (m *Machine) resize(t *Table, items, others int) {
	array, nodes := t.array, t.nodes
	if items != len(array) {
		t.array = m.newValues(items)
		copy(t.array, array)
	}
	m.makeNodes(t, others)
	for i := items; i < len(array); i++ {
		if array[i] != Nil {
			*m.locate(t, integer(i+1)) = array[i]
		}
	}
	for _, n := range slices.Backward(nodes) {
		switch i, isItem := t.arrayIndex(n.key); {
		case n.value == Nil:
		case isItem:
			t.array[i] = n.value
		default:
			*m.insert(t, n.key, n.hash) = n.value
		}
	}
}

// setItems stores a constructor's items after so many earlier ones.
func (m *Machine) setItems(t *Table, earlier int, items []Value) {
	if earlier+len(items) > len(t.array) {
		m.resize(t, earlier+len(items), len(t.nodes))
	}
	copy(t.array[earlier:], items)
}

// constructorSize rounds a count up to four significant bits, as Lua's instructions hold it.
func constructorSize(n int) int {
	spare := max(0, bits.Len(uint(n))-4)
	return (n + 1<<spare - 1) >> spare << spare
}
