package compat

import (
	"iter"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// A collection gets its indexes once it has over maxFew elements, and drops them under minMany.
const maxFew, minMany = 32, 16

// dictionary is the elements of a set, a sorted set or a large hash, by name.
//
// They lie in a row, where one only ever moves down. So a walk from the top, which
// may pause while they change, meets every element that is there throughout.
type dictionary[V struct{} | float64 | string] struct {
	elements []element[V]
	index    map[string]int // nil while there are few
	bytes    int
	changed  codec.Changed
}

type element[V struct{} | float64 | string] struct {
	value V
	name  string
	// mark tells most names apart without a visit to their bytes.
	mark uint32
}

// markOf mixes the end of a name, where counters and times differ.
func markOf[T string | []byte](name T) (mark uint32) {
	for i := max(0, len(name)-8); i < len(name); i++ {
		mark = mark*31 + uint32(name[i])
	}
	return mark
}

func (e *element[V]) textSize() int {
	if text, ok := any(&e.value).(*string); ok {
		return len(e.name) + len(*text)
	}
	return len(e.name)
}

func (d *dictionary[V]) len() int { return len(d.elements) }

func (d *dictionary[V]) size(elementSize int) int {
	const indexEntrySize = 40
	if d.index != nil {
		elementSize += indexEntrySize
	}
	return 48 + elementSize*cap(d.elements) + d.bytes
}

// find returns an element's position, or -1.
func find[V struct{} | float64 | string, T string | []byte](d *dictionary[V], name T) int {
	if d.index == nil {
		mark := markOf(name)
		for i := range d.elements {
			if d.elements[i].mark == mark && d.elements[i].name == string(name) {
				return i
			}
		}
	} else if i, ok := d.index[string(name)]; ok {
		return i
	}
	return -1
}

func (d *dictionary[V]) get(name []byte) (value V, ok bool) {
	if i := find(d, name); i >= 0 {
		return d.elements[i].value, true
	}
	return value, false
}

func (d *dictionary[V]) has(name []byte) bool { return find(d, name) >= 0 }

// add appends an element that is not there.
func (d *dictionary[V]) add(name string, value V, j *algorithms.Journal) {
	d.insertAt(d.len(), element[V]{value: value, name: name})
	if j != nil {
		j.Note(func() { d.removeAt(d.len()-1, nil) })
	}
}

func (d *dictionary[V]) replaceAt(i int, value V, j *algorithms.Journal) {
	if j != nil {
		old := d.elements[i].value
		j.Note(func() { d.replaceAt(i, old, nil) })
	}
	d.changed.Note(d.elements[i].name, d.len())
	d.bytes -= d.elements[i].textSize()
	d.elements[i].value = value
	d.bytes += d.elements[i].textSize()
}

func (d *dictionary[V]) remove(name []byte, j *algorithms.Journal) {
	if i := find(d, name); i >= 0 {
		d.removeAt(i, j)
	}
}

// removeAt gives the place to the last element.
func (d *dictionary[V]) removeAt(i int, j *algorithms.Journal) {
	gone, last := d.elements[i], d.len()-1
	if j != nil {
		j.Note(func() { d.insertAt(i, gone) })
	}
	d.changed.Note(gone.name, d.len())
	d.bytes -= gone.textSize()
	d.place(i, d.elements[last])
	d.elements = slices.Delete(d.elements, last, last+1)
	delete(d.index, gone.name)
	if cap(d.elements) > 64+8*last || d.index != nil && last < minMany {
		d.elements = slices.Clone(d.elements)
		d.reindex() // as a map never shrinks
	}
}

// insertAt is the exact reverse of removeAt.
func (d *dictionary[V]) insertAt(i int, e element[V]) {
	last := d.len()
	d.changed.Note(e.name, last)
	d.bytes, e.mark = d.bytes+e.textSize(), markOf(e.name)
	d.elements = append(d.elements, e)
	if i < last {
		d.place(last, d.elements[i])
	}
	d.place(i, e)
	if d.index == nil && last == maxFew {
		d.reindex()
	}
}

func (d *dictionary[V]) place(i int, e element[V]) {
	d.elements[i] = e
	if d.index != nil {
		d.index[e.name] = i
	}
}

func (d *dictionary[V]) reindex() {
	d.index = nil
	if d.len() > maxFew {
		d.index = make(map[string]int, d.len())
		for i, e := range d.elements {
			d.index[e.name] = i
		}
	}
}

// downward yields the elements from the top. They may change between two of them.
func (d *dictionary[V]) downward() iter.Seq[element[V]] {
	return func(yield func(element[V]) bool) {
		for above := d.len(); above > 0 && yield(d.elements[above-1]); {
			above = min(above-1, d.len())
		}
	}
}

// page returns the elements for one step of a scan, and the next cursor: how many lie below
// them. As in Redis, a small collection comes whole, whatever is asked.
func (d *dictionary[V]) page(cursor uint64, count int) (elements []element[V], next int) {
	end := d.len()
	if end > maxPackedFields {
		if cursor > 0 {
			end = int(min(cursor, uint64(end)))
		}
		next = max(0, end-count)
	}
	return d.elements[next:end], next
}

// appendWhole and appendChanges write each element's name, and then elementGone or what appendState makes of it.
func (d *dictionary[V]) appendWhole(buf []byte, cutter *codec.Cutter, appendState func([]byte, element[V]) []byte) []byte {
	for e := range d.downward() {
		var more bool
		buf, more = cutter.CutIfDue(appendState(codec.AppendText(buf, e.name), e))
		if !more {
			break
		}
	}
	return buf
}

func (d *dictionary[V]) appendChanges(buf []byte, appendState func([]byte, element[V]) []byte) ([]byte, bool) {
	names, ok := d.changed.Names()
	for _, name := range names {
		buf = codec.AppendText(buf, name)
		if i := find(d, name); i >= 0 {
			buf = appendState(buf, d.elements[i])
		} else {
			buf = append(buf, elementGone)
		}
	}
	return buf, ok
}
