package algorithms

// Journal remembers how to undo changes that were made to objects in place, for
// a caller that may have to take a decision back. The zero value is empty.
type Journal struct{ undos []func() }

// Note adds the way to undo a change. A nil journal ignores it.
func (j *Journal) Note(undo func()) {
	if j != nil {
		j.undos = append(j.undos, undo)
	}
}

// Len returns how many changes there are.
func (j *Journal) Len() int { return len(j.undos) }

// UndoTo undoes changes, newest first, until n are left.
func (j *Journal) UndoTo(n int) {
	for i := len(j.undos) - 1; i >= n; i-- {
		j.undos[i]()
	}
	clear(j.undos[n:])
	j.undos = j.undos[:n]
}

// Forget lets all changes stand.
func (j *Journal) Forget() {
	clear(j.undos)
	j.undos = j.undos[:0]
}
