package txn

import (
	"bytes"

	"github.com/rlserver/rlserver/shards"
)

// hidden is added to the database of a slot that has a hidden record.
const hidden = shards.Databases

func (s *Slot) isHidden() bool { return s.db >= hidden }

// GetHidden returns a hidden record, which needs no Declare. It must belong to a key that
// the view holds, and be used only by those who hold that.
func (v *View) GetHidden(name []byte) (entry shards.Entry, value []byte) {
	s := v.hiddenSlot(name)
	return s.Entry, s.value
}

// PutHidden sets such a record.
func (v *View) PutHidden(name []byte, entry shards.Entry, value []byte) {
	s := v.hiddenSlot(name)
	v.Set(s, entry)
	s.value = bytes.Clone(value)
}

// hiddenSlot needs a view that has claimed its keys, or holds all.
func (v *View) hiddenSlot(name []byte) *Slot {
	if s := v.find(hidden+v.DB, name); s != nil {
		return s
	}
	s := v.addSlot(hidden+v.DB, bytes.Clone(name))
	if v.hold == claimed {
		v.locks.Add(&s.key)
		v.lock()
		defer v.Unlock()
	}
	v.load(s)
	return s
}

// HiddenInGroup returns the names of the family records in the same group as a name, which need not be a record's.
func (v *View) HiddenInGroup(like []byte) (names [][]byte) {
	key := v.store.HiddenKey(v.DB, like)
	group := v.store.GroupOf(like)
	for _, s := range v.slots {
		if s.isHidden() && s.Exists() && shards.HasFamily(s.name) && v.store.GroupOf(s.name) == group {
			names = append(names, s.name)
		}
	}
	if v.hold == claimed {
		v.locks.Add(&key)
	}
	for place := shards.Place(0); place < shards.LastPlace; {
		const piece = 1024
		v.lock()
		reader, isHeld := v.tx.Reader(&key)
		if !isHeld { // another node's, so the commit fails
			return names
		}
		place = reader.ListGroup(group, place, piece, func(name []byte, _ *shards.Entry, _ []byte) {
			if v.find(hidden+v.DB, name) == nil {
				names = append(names, bytes.Clone(name))
			}
		})
		if v.hold == claimedAndLocked {
			v.Unlock()
		}
	}
	return names
}
