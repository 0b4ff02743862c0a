package lua

import "errors"

// ErrFrozen stops a run that tries to change something frozen.
var ErrFrozen = errors.New("it changed a frozen value")

// MaxFrozenSize bounds what can be kept from one run to the next.
const MaxFrozenSize = 1 << 20

var (
	errFrozenSize     = limitError("its library's variables take over 1 MiB")
	errFrozenIterator = limitError("its library's variables hold an iterator of string.gmatch")
)

// Frozen is a value that outlasts the run which made it, with all that it reaches. Nothing
// can change it, so any number of machines can use it at once.
type Frozen struct {
	Value Value
	// Size is about how many bytes it takes.
	Size int
}

// Freeze copies a value out of the run. It must be called within Protect.
func (m *Machine) Freeze(v Value) Frozen {
	c := copier{m: m, freezes: true}
	copied := c.copyAll(v)
	return Frozen{copied, c.size}
}

// Thaw returns a copy that the run can change, and leaves it on the stack.
func (m *Machine) Thaw(f Frozen) Value {
	m.charge(f.Size)
	c := copier{m: m}
	copied := c.copyAll(f.Value)
	m.push(copied)
	return copied
}

// copier copies values to the heap, keeping their cycles and shared parts.
type copier struct {
	m       *Machine
	freezes bool
	copies  map[Value]Value
	// unfilled is the originals whose copies are still empty. It takes the place of recursion.
	unfilled []Value
	size     int
}

func (c *copier) copyAll(root Value) Value {
	c.copies = map[Value]Value{}
	copied := c.copyOf(root)
	for len(c.unfilled) > 0 {
		original, empty := c.unfilled[0], c.copies[c.unfilled[0]]
		c.unfilled = c.unfilled[1:]
		switch original.Kind() {
		case KindTable:
			c.fillTable(empty.Table(), original.Table())
		case KindFunction:
			empty.function().captured = c.copyEach(original.function().captured)
		default:
			*empty.cell() = c.copyOf(*original.cell())
		}
	}
	return copied
}

func (c *copier) count(size int) {
	c.size += size
	if c.freezes && c.size > MaxFrozenSize {
		c.m.Stop(errFrozenSize)
	}
}

func (c *copier) copyEach(values []Value) []Value {
	c.count(len(values) * valueSize)
	copied := make([]Value, len(values))
	for i, v := range values {
		copied[i] = c.copyOf(v)
	}
	return copied
}

// needsCopy reports whether a value may lie in the run's memory, or be changed by a run.
func (c *copier) needsCopy(v Value) bool {
	switch v.Kind() {
	case KindString:
		return c.freezes
	case KindTable:
		return !v.Table().isReadOnly
	case KindFunction:
		return v.function().prototype != nil || !v.function().isShared()
	}
	return v.is(kindCell)
}

func (c *copier) copyOf(v Value) Value {
	if !c.needsCopy(v) {
		return v
	}
	copied, ok := c.copies[v]
	if ok {
		return copied
	}
	switch v.Kind() {
	case KindString:
		c.count(len(v.Text()))
		c.copies[v] = stringOver([]byte(v.Text()))
		return c.copies[v]
	case KindTable:
		c.count(tableSize)
		copied = new(Table).Value()
	case KindFunction:
		if v.function().prototype == nil {
			c.m.Stop(errFrozenIterator)
		}
		c.count(functionSize)
		copied = (&function{prototype: v.function().prototype, isFrozen: c.freezes}).value()
	default:
		c.count(valueSize)
		copied = cellAt(new(Value))
		if c.freezes {
			copied.bits = frozenCellBits
		}
	}
	c.copies[v], c.unfilled = copied, append(c.unfilled, v)
	return copied
}

// fillTable keeps the layout, unless keys that hash by their address have moved.
func (c *copier) fillTable(t, original *Table) {
	c.count(len(original.nodes) * nodeSize)
	t.array, t.nodes, t.unused = c.copyEach(original.array), make([]node, len(original.nodes)), original.unused
	if original.meta != nil {
		t.meta = c.copyOf(original.meta.Value()).Table()
	}
	hasMovedKeys := false
	for i, n := range original.nodes {
		hasMovedKeys = hasMovedKeys || !n.key.is(KindString) && c.needsCopy(n.key)
		t.nodes[i] = node{key: c.copyOf(n.key), value: c.copyOf(n.value), hash: n.hash, next: n.next}
	}
	if hasMovedKeys {
		c.rehash(t)
	}
	t.isFrozen = c.freezes
}

// rehash needs no more nodes than there were, and so takes nothing from the run's memory.
func (c *copier) rehash(t *Table) {
	nodes := t.nodes
	t.nodes, t.unused = make([]node, len(nodes)), int32(len(nodes))
	for _, n := range nodes {
		if n.value != Nil {
			*c.m.insert(t, n.key, hashOf(n.key)) = n.value
		}
	}
}

// checkWritable comes before a change to a table.
func (m *Machine) checkWritable(t *Table) {
	if t.isReadOnly {
		m.raise("Attempt to modify a readonly table")
	}
	if t.isFrozen {
		m.Stop(ErrFrozen)
	}
}

// setCell assigns to a local that closures share.
func (m *Machine) setCell(cell, value Value) {
	if cell.bits == frozenCellBits {
		m.Stop(ErrFrozen)
	}
	*cell.cell() = value
}
