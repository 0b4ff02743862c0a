package lua

import "errors"

// ErrNotWritable stops a run that tries to change a kept value without a call of MayChange.
var ErrNotWritable = errors.New("it changed a value that it may only read")

const (
	maxKeptSize = 1 << 20
	// keptSlack spares a value that is near its bound from being measured after every change.
	keptSlack      = maxKeptSize / 16
	maxJournalSize = 64 << 20
)

var (
	errKeptSize     = limitError("its library's variables take over 1 MiB")
	errKeptIterator = limitError("its library's variables hold an iterator of string.gmatch")
	errJournalSize  = limitError("the transaction made over 64 MiB of changes to its library's variables")
)

// Kept is a value that outlasts the run which made it, with all that it reaches. Any number of
// runs may read it at once, or one may change it in place, at a cost that goes by the changes alone.
type Kept struct {
	Value Value
	// size is its bytes when it was last measured, and added is at least what has come since.
	size, added int
	// journal has the changes since the last Commit or RollBack.
	journal     []change
	journalSize int
}

// Keep copies a value out of the run. It must be called within Protect.
func (m *Machine) Keep(v Value) *Kept {
	c := copier{m: m, copiesKept: true}
	copied := c.copyAll(v)
	return &Kept{Value: copied, size: c.size}
}

// Size returns about how many bytes it takes.
func (k *Kept) Size() int { return k.size }

// Commit makes the changes final, and reports whether there were any.
func (k *Kept) Commit() (hasChanged bool) {
	hasChanged = len(k.journal) > 0
	clear(k.journal)
	k.journal, k.journalSize = k.journal[:0], 0
	if cap(k.journal) > fewChanges {
		k.journal = nil
	}
	return hasChanged
}

// RollBack undoes the changes since the last Commit.
func (k *Kept) RollBack() {
	undo(k.journal)
	k.Commit()
}

// MayChange lets the run change kept values. KeepChanges or UndoChanges must come before its Reset.
func (m *Machine) MayChange() { m.mayChange = true }

// UndoChanges takes back what the run has changed.
func (m *Machine) UndoChanges() { undo(m.changes) }

// KeepChanges copies what the run has stored in k out of the run's memory. It must be
// called within Protect, and if it fails then UndoChanges must follow.
func (m *Machine) KeepChanges(k *Kept) {
	if len(m.changes) == 0 {
		return
	}
	c := copier{m: m}
	for _, change := range m.changes {
		c.copyChange(change)
	}
	c.fillAll()
	added := c.size + m.grown
	k.added += added
	if k.added > max(maxKeptSize-k.size, keptSlack) {
		k.size, k.added = m.Keep(k.Value).size, 0
	}
	k.journalSize += added + len(m.changes)*changeSize
	if k.journalSize > maxJournalSize {
		m.Stop(errJournalSize)
	}
	k.journal = append(k.journal, m.changes...)
}

func (c *copier) copyChange(made change) {
	if made.kind == resized {
		return
	}
	m, t := c.m, made.holder.Table()
	value := c.copyOf(m.current(made))
	switch {
	case made.kind == assignedCell:
		*made.holder.cell() = value
	case made.kind == assignedMetatable:
		t.meta = value.Table()
	case made.key.is(KindString) || !c.needsCopy(made.key):
		if value != Nil {
			*m.locate(t, made.key) = value
		}
	default: // the key moves, and its hash with it
		m.remove(t, made.key)
		if value != Nil {
			m.rawSet(t, c.copyOf(made.key), value)
		}
	}
}
