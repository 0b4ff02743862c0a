package compat

import (
	"github.com/gammazero/deque"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

type list struct {
	elements deque.Deque[string]
	bytes    int
	// An element keeps its position for life. first is the head's, and those from
	// keptFrom to keptTo are as they were at TrackChanges.
	first, keptFrom, keptTo int
}

// end is one of a list's two.
type end bool

const (
	head end = true
	tail end = false
)

// Size implements algorithms.Object.
func (l *list) Size() int { return 96 + 16*l.elements.Cap() + l.bytes }

func (*list) kind() shards.Kind { return txn.KindList }

func (l *list) len() int { return l.elements.Len() }

func (l *list) add(at end, element string) {
	l.bytes += len(element)
	if at == head {
		l.elements.PushFront(element)
		l.first--
	} else {
		l.elements.PushBack(element)
	}
}

func (l *list) take(from end) (element string) {
	if from == head {
		element = l.elements.PopFront()
		l.first++
	} else {
		element = l.elements.PopBack()
	}
	l.bytes -= len(element)
	l.keptFrom, l.keptTo = max(l.keptFrom, l.first), min(l.keptTo, l.first+l.len())
	return element
}

func (l *list) addAll(at end, elements [][]byte, j *algorithms.Journal) {
	for _, element := range elements {
		l.add(at, string(element))
	}
	l.noteAdded(at, len(elements), j)
}

func (l *list) noteAdded(at end, n int, j *algorithms.Journal) {
	j.Note(func() {
		for range n {
			l.take(at)
		}
	})
}

func (l *list) takeSome(from end, n int, j *algorithms.Journal) []string {
	if n == 0 {
		return nil
	}
	taken := make([]string, n)
	for i := range taken {
		taken[i] = l.take(from)
	}
	j.Note(func() {
		for i := range taken {
			l.add(from, taken[n-1-i])
		}
	})
	return taken
}

// replaceAt leaves the longer side of the element as kept.
func (l *list) replaceAt(i int, element string, j *algorithms.Journal) {
	old, position := l.elements.At(i), l.first+i
	j.Note(func() { l.replaceAt(i, old, nil) })
	l.elements.Set(i, element)
	l.bytes += len(element) - len(old)
	if position-l.keptFrom < l.keptTo-position {
		l.keptFrom = max(l.keptFrom, position+1)
	} else {
		l.keptTo = min(l.keptTo, position)
	}
}

// indexAt returns the index of the element that is so deep from an end.
func (l *list) indexAt(from end, depth int) int {
	if from == tail {
		return l.len() - 1 - depth
	}
	return depth
}

// removeEqual removes up to so many elements, the nearest to an end first. It gathers them at
// that end, so that the journal need keep none of the others.
func (l *list) removeEqual(from end, element string, most uint64, j *algorithms.Journal) {
	var depths []int
	for depth := 0; depth < l.len() && uint64(len(depths)) < most; depth++ {
		if l.elements.At(l.indexAt(from, depth)) == element {
			depths = append(depths, depth)
		}
	}
	if len(depths) == 0 {
		return
	}
	reach := depths[len(depths)-1] + 1
	for depth, free := reach-1, reach-1; depth >= 0; depth-- {
		if i := l.indexAt(from, depth); l.elements.At(i) != element {
			l.elements.Swap(i, l.indexAt(from, free))
			free--
		}
	}
	l.markChanged(from, reach)
	j.Note(func() { l.scatter(from, depths) })
	l.takeSome(from, len(depths), j)
}

// scatter moves the elements at an end back to the depths that they were gathered from.
func (l *list) scatter(from end, depths []int) {
	depth, other := 0, len(depths)
	for _, wanted := range depths {
		for ; depth < wanted; depth, other = depth+1, other+1 {
			l.elements.Swap(l.indexAt(from, depth), l.indexAt(from, other))
		}
		depth++
	}
	l.markChanged(from, depth)
}

// markChanged takes so many elements at an end out of those that are kept.
func (l *list) markChanged(from end, n int) {
	if from == head {
		l.keptFrom = max(l.keptFrom, l.first+n)
	} else {
		l.keptTo = min(l.keptTo, l.first+l.len()-n)
	}
}
