package algorithms

import "slices"

// Journal remembers how to undo changes that were made to objects in place, for
// a caller that may have to take a decision back. The zero value is empty.
type Journal struct {
	undos []undo
	// replaced has the bytes that Replace has taken out, in order.
	replaced []byte
}

// undo is a function, or else a range of some bytes and how many it has replaced.
type undo struct {
	run              func()
	bytes            *[]byte
	start, end, size int
}

// Note adds the way to undo a change. A nil journal ignores it.
func (j *Journal) Note(run func()) {
	if j != nil {
		j.undos = append(j.undos, undo{run: run})
	}
}

// Replace changes a range of some bytes, and notes that without allocating. A nil journal
// only changes them.
func (j *Journal) Replace(bytes *[]byte, start, end int, with []byte) {
	if j != nil {
		j.undos = append(j.undos, undo{bytes: bytes, start: start, end: start + len(with), size: end - start})
		j.replaced = append(j.replaced, (*bytes)[start:end]...)
	}
	if len(with) == end-start {
		copy((*bytes)[start:], with)
	} else {
		*bytes = slices.Replace(*bytes, start, end, with...)
	}
}

// Len returns how many changes there are.
func (j *Journal) Len() int { return len(j.undos) }

// UndoTo undoes changes, newest first, until n are left.
func (j *Journal) UndoTo(n int) {
	for _, u := range slices.Backward(j.undos[n:]) {
		if u.run != nil {
			u.run()
			continue
		}
		kept := len(j.replaced) - u.size
		*u.bytes, j.replaced = slices.Replace(*u.bytes, u.start, u.end, j.replaced[kept:]...), j.replaced[:kept]
	}
	clear(j.undos[n:])
	j.undos = j.undos[:n]
}

// Forget lets all changes stand.
func (j *Journal) Forget() {
	const keptChanges = 256
	if cap(j.undos) > keptChanges {
		*j = Journal{}
	}
	clear(j.undos)
	j.undos, j.replaced = j.undos[:0], j.replaced[:0]
}
