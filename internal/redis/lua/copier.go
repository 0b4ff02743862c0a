package lua

// copier makes kept values, with the cycles and shared parts of their originals.
type copier struct {
	m *Machine
	// copiesKept has it copy even what is kept already.
	copiesKept bool
	copies     map[Value]Value
	// unfilled is the originals whose copies are still empty. It takes the place of recursion.
	unfilled []Value
	size     int
}

func (c *copier) copyAll(root Value) Value {
	copied := c.copyOf(root)
	c.fillAll()
	return copied
}

func (c *copier) fillAll() {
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
}

func (c *copier) count(size int) {
	c.size += size
	if c.size > maxKeptSize {
		c.m.Stop(errKeptSize)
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

// needsCopy reports whether a value may lie in the run's memory, or be changed with no record.
func (c *copier) needsCopy(v Value) bool {
	switch v.Kind() {
	case KindString:
		return true
	case KindTable:
		return !v.Table().isReadOnly && (c.copiesKept || !v.Table().isKept)
	case KindFunction:
		if v.function().isKept {
			return c.copiesKept
		}
		return v.function().prototype != nil || !v.function().isShared()
	}
	return v.is(kindCell) && (c.copiesKept || v.bits != keptCellBits)
}

func (c *copier) copyOf(v Value) Value {
	if !c.needsCopy(v) {
		return v
	}
	copied, ok := c.copies[v]
	if ok {
		return copied
	}
	if c.copies == nil {
		c.copies = map[Value]Value{}
	}
	switch v.Kind() {
	case KindString:
		c.count(len(v.Text()))
		c.copies[v] = stringOver([]byte(v.Text()))
		return c.copies[v]
	case KindTable:
		c.count(tableSize)
		copied = (&Table{isKept: true}).Value()
	case KindFunction:
		if v.function().prototype == nil {
			c.m.Stop(errKeptIterator)
		}
		c.count(functionSize)
		copied = (&function{prototype: v.function().prototype, isKept: true}).value()
	default:
		c.count(valueSize)
		copied = cellAt(new(Value))
		copied.bits = keptCellBits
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
