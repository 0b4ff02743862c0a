package line

import (
	"container/heap"
	"slices"
)

// heapIndex is where a member lies in its heap.
type heapIndex struct{ index int }

func (i *heapIndex) position() *int { return &i.index }

type member[T any] interface {
	before(other T) bool
	position() *int
}

// heapOf has its first member at index 0.
type heapOf[T member[T]] []T

func (h *heapOf[T]) add(m T)    { heap.Push(h, m) }
func (h *heapOf[T]) remove(m T) { heap.Remove(h, *m.position()) }
func (h *heapOf[T]) fix(m T)    { heap.Fix(h, *m.position()) }

func (h *heapOf[T]) Len() int           { return len(*h) }
func (h *heapOf[T]) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }

func (h *heapOf[T]) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	*all[i].position(), *all[j].position() = i, j
}

func (h *heapOf[T]) Push(value any) {
	m, _ := value.(T)
	*m.position(), *h = len(*h), append(*h, m)
}

func (h *heapOf[T]) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
