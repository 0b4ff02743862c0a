package txn

import (
	"bytes"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Slot is a key and its entry, which is zero while the key is absent.
type Slot struct {
	shards.Entry
	db      int // plus hidden, for a hidden record
	name    []byte
	key     shards.Key
	isDirty bool
	// value is a hidden record's.
	value []byte
	// Of the entry as it was loaded.
	loadedSize   int // 0 if it was absent
	loadedWeight shards.Weight
	tenure       uint64
}

type slotName struct {
	db   int
	name string
}

// Slot returns the slot of a key that the view holds.
func (v *View) Slot(name []byte) *Slot {
	if s := v.find(v.DB, name); s != nil {
		return s
	}
	if !v.HoldsAll() {
		panic("txn: the key was not declared")
	}
	s := v.addSlot(v.DB, bytes.Clone(name))
	v.load(s)
	return s
}

func (v *View) load(s *Slot) {
	if s.isHidden() {
		s.value = bytes.Clone(v.tx.GetHidden(&s.key, &s.Entry))
	} else {
		v.tx.Get(&s.key, &s.Entry)
	}
	if s.Expires <= v.now {
		s.Entry = shards.Entry{}
	}
	s.loadedSize, s.loadedWeight, s.tenure = s.size(), s.Weight, v.tx.Tenure(&s.key)
}

func (v *View) find(db int, name []byte) *Slot {
	if v.index != nil {
		return v.index[slotName{db, string(name)}]
	}
	for _, s := range v.slots {
		if s.db == db && bytes.Equal(s.name, name) {
			return s
		}
	}
	return nil
}

func (v *View) addSlot(db int, name []byte) *Slot {
	n := len(v.slots)
	if n < cap(v.slots) && v.slots[:n+1][n] != nil {
		v.slots = v.slots[:n+1]
	} else {
		v.slots = append(v.slots, new(Slot))
	}
	added := v.slots[n]
	added.db, added.name = db, name
	added.key.Name, added.key.IsHidden = name, added.isHidden()
	v.store.Hash(&added.key, db%hidden)

	if n == fewSlots {
		v.index, n = map[slotName]*Slot{}, 0
	}
	if v.index != nil {
		for _, s := range v.slots[n:] {
			v.index[slotName{s.db, string(s.name)}] = s
		}
	}
	return added
}

// Exists reports whether the key is there.
func (s *Slot) Exists() bool { return s.Kind != 0 }

// KeyExpires returns the expiry that was set on the key. The entry of a hash whose fields all expire
// before that ends with the last of them, and has the key's own in its first word.
func (s *Slot) KeyExpires() algorithms.Micros {
	if s.Kind == KindHash && s.State.Words[0] != 0 {
		return algorithms.Micros(s.State.Words[0])
	}
	return s.Expires
}

// LifeMs returns the whole ms after which a key is gone: -1 if it never will be,
// and -2 if it is.
func (v *View) LifeMs(name []byte) int64 {
	switch s := v.Slot(name); {
	case !s.Exists():
		return -2
	case s.KeyExpires() == shards.Never:
		return -1
	default:
		return (s.KeyExpires() - v.now).CeilMs()
	}
}
