package lua

import (
	"math"
	"slices"
	"strings"
)

const (
	// changeSize is about what a change takes, with its place in the index.
	changeSize = 160
	// fewChanges is the most whose memory is used again.
	fewChanges = 64
)

type changeKind uint8

const (
	assignedCell changeKind = iota
	assignedKey
	assignedMetatable
	resized
)

// change is what it takes to undo a write to a kept cell or table.
type change struct {
	kind             changeKind
	holder, key, old Value
}

// changeID is the same for all writes to one place. A string key goes by its text.
type changeID struct {
	kind        changeKind
	holder, key Value
	text        string
}

// journal is a run's changes to kept values: the first to each place.
type journal struct {
	mayChange bool
	changes   []change
	positions map[changeID]int
	// grown is the bytes of the kept tables' new keys and room.
	grown int
}

func (j *journal) clearJournal() {
	if len(j.changes) > fewChanges {
		*j = journal{}
	}
	clear(j.changes)
	clear(j.positions)
	j.mayChange, j.changes, j.grown = false, j.changes[:0], 0
}

// record comes before a write to a kept value. It returns the key, copied out of the run if it is a string.
func (m *Machine) record(kind changeKind, holder, key Value) Value {
	if !m.mayChange {
		m.Stop(ErrNotWritable)
	}
	id := changeID{kind: kind, holder: holder, key: key}
	if key.is(KindString) {
		id.key, id.text = Constant(""), key.Text()
	}
	m.Spend(2*ItemSteps + len(id.text)/BytesPerStep)
	if i, ok := m.positions[id]; ok {
		return m.changes[i].key
	}
	m.charge(changeSize + len(id.text))
	made := change{kind: kind, holder: holder, key: key}
	made.old = m.current(made)
	if key.is(KindString) {
		made.key = Constant(strings.Clone(id.text))
	}
	if made.old == Nil {
		m.grown += len(id.text)
	}
	if m.positions == nil {
		m.positions = map[changeID]int{}
	}
	m.positions[id], m.changes = len(m.changes), append(m.changes, made)
	return made.key
}

// current returns what is now in the place of a change.
func (m *Machine) current(c change) Value {
	switch t := c.holder.Table(); {
	case c.kind == assignedCell:
		return *c.holder.cell()
	case c.kind == assignedKey:
		return m.rawGet(t, c.key)
	case c.kind == assignedMetatable && t.meta != nil:
		return t.meta.Value()
	}
	return Nil
}

// newUnmetered returns a machine that nothing stops. It has no slabs, so what it makes lasts.
func newUnmetered() *Machine {
	return &Machine{fuel: math.MaxInt, memory: memory{measureAt: math.MaxInt}}
}

func undo(changes []change) {
	if len(changes) == 0 {
		return
	}
	m, resizedTables := newUnmetered(), map[*Table]bool{}
	for _, c := range slices.Backward(changes) {
		t := c.holder.Table()
		switch {
		case c.kind == assignedCell:
			*c.holder.cell() = c.old
		case c.kind == assignedMetatable:
			t.meta = c.old.Table()
		case c.kind == resized:
			resizedTables[t] = true
		case c.old == Nil:
			m.remove(t, c.key)
		default:
			*m.locate(t, c.key) = c.old
		}
	}
	for t := range resizedTables {
		m.rebalance(t, Nil) // to give back the room
	}
}

// remove also lets go of the key, which may be large or lie in a run's memory. The node
// stays in its chain, under a key that has the same home and that no search finds.
func (m *Machine) remove(t *Table, key Value) {
	if i, ok := t.arrayIndex(key); ok {
		t.array[i] = Nil
		return
	}
	i := m.find(t, key, m.hash(key))
	if i < 0 {
		return
	}
	n := &t.nodes[i]
	n.value = Nil
	switch key.Kind() {
	case KindString:
		n.key, n.hash = Constant(""), n.hash|1<<31
	case KindTable, KindFunction:
		n.key = Number(math.NaN())
	}
}

// makeRoom is rebalance for any table. A kept one must not be left half done, or lie in the slabs.
func (m *Machine) makeRoom(t *Table, added Value) {
	if !t.isKept || m.Host == nil {
		m.rebalance(t, added)
		return
	}
	m.record(resized, t.Value(), Nil)
	unmetered := newUnmetered()
	unmetered.rebalance(t, added)
	m.grown += unmetered.held
	m.Spend(math.MaxInt - unmetered.fuel)
	m.held += unmetered.held
}

// checkWritable comes before a change to a table.
func (m *Machine) checkWritable(t *Table) {
	if t.isReadOnly {
		m.raise("Attempt to modify a readonly table")
	}
}

// setCell assigns to a local that closures share.
func (m *Machine) setCell(cell, value Value) {
	if cell.bits == keptCellBits {
		m.record(assignedCell, cell, Nil)
	}
	*cell.cell() = value
}
