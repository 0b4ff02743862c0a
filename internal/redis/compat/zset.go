package compat

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/tidwall/btree"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// sortedSet finds members by name and by score.
type sortedSet struct {
	dictionary[float64]
	// The order is in few, as positions in the dictionary, until there is a tree.
	few  [maxFew]uint8
	tree *btree.BTreeG[member]
}

type member struct {
	score float64
	name  string
}

func (m member) isBefore(other member) bool {
	return m.score < other.score || m.score == other.score && m.name < other.name
}

// Size implements algorithms.Object.
func (z *sortedSet) Size() int {
	if z.tree != nil {
		return 256 + z.size(32) + 48*z.len()
	}
	return 64 + z.size(32) + 8*z.len()
}

func (*sortedSet) kind() shards.Kind { return txn.KindSortedSet }

func (z *sortedSet) memberAt(i int) member { return member{z.elements[i].value, z.elements[i].name} }

// insert adds a member that is not there.
func (z *sortedSet) insert(m member, j *algorithms.Journal) {
	z.restore(z.len(), m)
	j.Note(func() { z.erase(z.len() - 1) })
}

// erase removes the member at a position, and restore is its exact reverse.
func (z *sortedSet) erase(i int) {
	z.unlink(i)
	z.removeAt(i, nil)
	z.renumber(z.len(), i)
	if z.tree != nil && z.len() < minMany {
		rank := 0
		for m := range z.between(cut{before: member{score: math.Inf(-1)}}, cut{isEnd: true}, false) {
			z.few[rank], rank = uint8(find(&z.dictionary, m.name)), rank+1
		}
		z.tree = nil
	}
}

func (z *sortedSet) restore(i int, m member) {
	if z.tree == nil && z.len() == maxFew {
		z.tree = btree.NewBTreeGOptions(member.isBefore, btree.Options{NoLocks: true})
		for _, at := range z.few {
			z.tree.Load(z.memberAt(int(at)))
		}
	}
	z.renumber(i, z.len())
	z.insertAt(i, element[float64]{value: m.score, name: m.name})
	z.link(i)
}

// renumber follows a move in the dictionary.
func (z *sortedSet) renumber(from, to int) {
	if z.tree == nil && from != to {
		z.few[bytes.IndexByte(z.few[:z.len()], uint8(from))] = uint8(to)
	}
}

// link puts the one member that is not in order there, and unlink takes one out.
func (z *sortedSet) link(i int) {
	m, rank := z.memberAt(i), z.len()-1
	if z.tree != nil {
		z.tree.Set(m)
		return
	}
	for ; rank > 0 && m.isBefore(z.memberAt(int(z.few[rank-1]))); rank-- {
		z.few[rank] = z.few[rank-1]
	}
	z.few[rank] = uint8(i)
}

func (z *sortedSet) unlink(i int) {
	if z.tree != nil {
		z.tree.Delete(z.memberAt(i))
		return
	}
	rank := bytes.IndexByte(z.few[:z.len()], uint8(i))
	copy(z.few[rank:], z.few[rank+1:])
}

func (z *sortedSet) set(name []byte, score float64, j *algorithms.Journal) {
	i := find(&z.dictionary, name)
	if i < 0 {
		z.insert(member{score, string(name)}, j)
		return
	}
	old := z.memberAt(i)
	j.Note(func() { z.rescore(i, old.score) })
	z.rescore(i, score)
}

func (z *sortedSet) rescore(i int, score float64) {
	z.unlink(i)
	z.replaceAt(i, score, nil)
	z.link(i)
}

func (z *sortedSet) remove(name []byte, j *algorithms.Journal) {
	if i := find(&z.dictionary, name); i >= 0 {
		z.removeAll([]member{z.memberAt(i)}, j)
	}
}

func (z *sortedSet) removeAll(members []member, j *algorithms.Journal) {
	if len(members) == 0 {
		return
	}
	positions := make([]int, len(members))
	for i, m := range members {
		positions[i] = find(&z.dictionary, m.name)
		z.erase(positions[i])
	}
	j.Note(func() {
		for i, m := range slices.Backward(members) {
			z.restore(positions[i], m)
		}
	})
}

// cut is a place in a set's order: just before a member, or after them all.
type cut struct {
	before member
	isEnd  bool
}

func (c cut) follows(m member) bool { return c.isEnd || m.isBefore(c.before) }

// cutAt returns the place that has so many members before it.
func (z *sortedSet) cutAt(rank int) cut {
	if rank >= z.len() {
		return cut{isEnd: true}
	}
	if z.tree == nil {
		return cut{before: z.memberAt(int(z.few[rank]))}
	}
	m, _ := z.tree.GetAt(rank)
	return cut{before: m}
}

// rank counts the members before a place. The tree finds a member by its rank
// but not the reverse, so this alone takes O(log² n).
func (z *sortedSet) rank(c cut) int {
	if c.isEnd {
		return z.len()
	}
	return sort.Search(z.len(), func(i int) bool { return !c.follows(z.cutAt(i).before) })
}

// between yields the members from one place to another, or in reverse.
func (z *sortedSet) between(from, to cut, reverse bool) iter.Seq[member] {
	return func(yield func(member) bool) {
		downward := func(m member) bool { return !from.follows(m) && (!to.follows(m) || yield(m)) }
		switch {
		case from.isEnd:
		case z.tree == nil:
			first, end := z.rank(from), z.rank(to)
			for i := first; i < end; i++ {
				rank := i
				if reverse {
					rank = first + end - 1 - i
				}
				if !yield(z.cutAt(rank).before) {
					return
				}
			}
		case !reverse:
			z.tree.Ascend(from.before, func(m member) bool { return to.follows(m) && yield(m) })
		case to.isEnd:
			z.tree.Reverse(downward)
		default:
			z.tree.Descend(to.before, downward)
		}
	}
}
