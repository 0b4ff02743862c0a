package shards

import (
	"cmp"

	"github.com/tidwall/btree"
)

// A pinned family record may belong to a group, as Options.GroupOf says. A group's records lie in
// one slot, and can be listed without a walk over any others. The index for that is only in memory.

// member is an entry of a stripe's index: a group, and the hash that finds one of its records.
type member struct{ group, hash uint64 }

// memberSize allows for nodes that are half full.
const memberSize = 32

func (a member) less(b member) bool {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.hash, b.hash)) < 0
}

// GroupOf returns the group of a family record's name, or 0 if it has none.
func (s *Store) GroupOf(name []byte) uint64 {
	if s.options.GroupOf == nil {
		return 0
	}
	return s.options.GroupOf(FamilyText(name))
}

// joinGroup is for a family record that may be new.
func (s *Store) joinGroup(key *Key) {
	group := s.GroupOf(key.Name)
	if group == 0 {
		return
	}
	index := &s.groups[key.stripe]
	if *index == nil {
		*index = btree.NewBTreeGOptions(member.less, btree.Options{NoLocks: true})
	}
	if _, wasThere := (*index).Set(member{group, key.hash}); !wasThere {
		s.used.Add(memberSize)
	}
}

func (s *Store) leaveGroup(stripe uint8, name []byte) {
	if index := s.groups[stripe]; index != nil {
		if _, wasThere := index.Delete(member{s.GroupOf(name), hashKey(name)}); wasThere {
			s.used.Add(-memberSize)
		}
	}
}

// clearFamilies needs the stripe's lock.
func (s *Store) clearFamilies(stripe uint8) {
	s.stripes[stripe].tables[families].clear()
	if index := s.groups[stripe]; index != nil {
		s.used.Add(-memberSize * int64(index.Len()))
		s.groups[stripe] = nil
	}
}

// ListGroup visits about count of a group's records, from a place on, and returns the next place.
func (r Reader) ListGroup(group uint64, from Place, count int, visit Visitor) (next Place) {
	index := r.store.groups[r.index]
	if index == nil {
		return LastPlace
	}
	var entry Entry
	next, last := LastPlace, from
	index.Ascend(member{group, uint64(from) << 32}, func(m member) bool {
		place := Place(position(m.hash))
		if m.group != group {
			return false
		}
		if count <= 0 && place != last {
			next = place
			return false
		}
		count, last = count-1, place
		seg := r.stripe.tables[families].segmentAt(position(m.hash))
		seg.visit(seg.findByHash(m.hash), &entry, visit)
		return true
	})
	return next
}

// findByHash is for a record that is known to be there.
func (s *segment) findByHash(hash uint64) ref {
	for i, tag := hash, slotTag(hash); ; i++ {
		slot := s.index[i%indexSlots]
		if slot == 0 {
			panic("shards: a group's index names a record that has gone")
		}
		if at := ref(slot&refMask - 1); slot&^refMask == tag && slot != abandonedSlot && hashKey(s.nameIn(s.key(at))) == hash {
			return at
		}
	}
}
