package compat

import (
	"iter"
	"maps"
	"sort"

	"github.com/tidwall/btree"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

// sortedSet finds members by name and by score.
type sortedSet struct {
	scores map[string]float64
	order  *btree.BTreeG[member] // nil until there is a member
	peak   int                   // the most that scores has held, since a map never shrinks
	bytes  int

	changed codec.Changed
}

type member struct {
	score float64
	name  string
}

func (m member) isBefore(other member) bool {
	return m.score < other.score || m.score == other.score && m.name < other.name
}

// Size implements algorithms.Object.
func (z *sortedSet) Size() int { return 448 + 48*z.peak + 40*z.len() + z.bytes }

func (*sortedSet) kind() shards.Kind { return txn.KindSortedSet }

func (z *sortedSet) len() int { return len(z.scores) }

func (z *sortedSet) insert(m member) {
	if z.order == nil {
		z.scores, z.order = map[string]float64{}, btree.NewBTreeGOptions(member.isBefore, btree.Options{NoLocks: true})
	}
	z.changed.Note(m.name, z.len())
	z.scores[m.name] = m.score
	z.order.Set(m)
	z.peak, z.bytes = max(z.peak, z.len()), z.bytes+len(m.name)
}

func (z *sortedSet) erase(m member) {
	z.changed.Note(m.name, z.len())
	delete(z.scores, m.name)
	z.order.Delete(m)
	z.bytes -= len(m.name)
	if z.peak > 64+8*z.len() {
		z.scores, z.peak = maps.Collect(maps.All(z.scores)), z.len()
	}
}

func (z *sortedSet) set(name []byte, score float64, j *algorithms.Journal) {
	z.remove(name, j)
	m := member{score, string(name)}
	j.Note(func() { z.erase(m) })
	z.insert(m)
}

func (z *sortedSet) remove(name []byte, j *algorithms.Journal) {
	if score, ok := z.scores[string(name)]; ok {
		z.removeAll([]member{{score, string(name)}}, j)
	}
}

func (z *sortedSet) removeAll(members []member, j *algorithms.Journal) {
	if len(members) == 0 {
		return
	}
	j.Note(func() {
		for _, m := range members {
			z.insert(m)
		}
	})
	for _, m := range members {
		z.erase(m)
	}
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
	m, _ := z.order.GetAt(rank)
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
		case z.len() == 0 || from.isEnd:
		case !reverse:
			z.order.Ascend(from.before, func(m member) bool { return to.follows(m) && yield(m) })
		case to.isEnd:
			z.order.Reverse(downward)
		default:
			z.order.Descend(to.before, downward)
		}
	}
}
