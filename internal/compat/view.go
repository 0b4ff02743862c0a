package compat

import (
	"bytes"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

// View is one connection's hold on some keys, for a command, a MULTI or a script:
//
//	Declare or DeclareAll; Lock or Claim; any commands; Commit; Close
//
// Time stands still in it. It works on copies of the keys' entries, so others
// see nothing before Commit, and journals what it does to their objects, so that
// any of it can be rolled back.
type View struct {
	// DB is the database that names refer to.
	DB int
	// Interrupted is polled by slow commands, which stop if it returns an error.
	Interrupted func() error
	// MaySee, unless nil, says which keys SCAN and KEYS may list.
	MaySee func(name []byte) bool

	store *shards.Store
	clock func() algorithms.Micros
	now   algorithms.Micros

	locks                      shards.LockSet
	tx                         shards.Tx
	isLocked, isClaimed, isAll bool

	slots []*slot
	index map[slotName]*slot // nil while a search of slots is quicker

	replaced   []replacedEntry
	journal    algorithms.Journal
	onCommit   []func()
	hasStored  bool // whether entries reached the store before Commit, for a walk
	hasFlushed bool
}

// slot is a key and its entry, which is zero while the key is absent.
type slot struct {
	shards.Entry
	db      int
	name    []byte
	key     shards.Key
	isDirty bool
	// Of the entry as it was loaded.
	loadedSize   int // 0 if it was absent
	loadedWeight shards.Weight
	tenure       uint64
}

type slotName struct {
	db   int
	name string
}

type replacedEntry struct {
	slot     *slot
	entry    shards.Entry
	wasDirty bool
}

// fewSlots is how many are searched one by one, and kept for the next use.
const fewSlots = 8

// NewView returns a view that holds nothing yet.
func NewView(store *shards.Store, clock func() algorithms.Micros) *View {
	return &View{store: store, clock: clock}
}

// Declare adds a key to those that the view will hold. It keeps name until Close.
func (v *View) Declare(db int, name []byte) {
	if v.find(db, name) == nil {
		v.locks.Add(&v.addSlot(db, name).key)
	}
}

// DeclareAll makes the view hold every key, which holds up all other commands.
func (v *View) DeclareAll() {
	v.isAll = true
	v.locks.AddAll()
}

// HoldsAll reports whether DeclareAll was called.
func (v *View) HoldsAll() bool { return v.isAll }

// Holds reports whether the view holds a key of its database.
func (v *View) Holds(name []byte) bool { return v.isAll || v.find(v.DB, name) != nil }

// Lock takes the declared keys, for something quick.
func (v *View) Lock() {
	v.tx, v.isLocked = v.store.Lock(&v.locks, v.clock()), true
	v.now = v.tx.Now()
	if v.isAll {
		v.now = max(v.now, v.clock()) // the wait may have been long
	}
	for _, s := range v.slots {
		v.load(s)
	}
}

// Claim takes the declared keys for something that may be slow, without holding
// up other keys.
func (v *View) Claim() {
	if v.isAll {
		v.Lock()
		return
	}
	v.store.Claim(&v.locks)
	v.isClaimed = true
	v.Lock()
	v.KeepOnlyClaim()
}

func (v *View) relock() {
	if !v.isLocked {
		v.tx, v.isLocked = v.store.Lock(&v.locks, v.now), true
	}
}

// KeepOnlyClaim lets go of the locks.
func (v *View) KeepOnlyClaim() {
	if v.isLocked {
		v.isLocked = false
		v.tx.Unlock()
	}
}

// Commit makes the view's writes stand, unless there is no room for them. With
// shards.ErrNotServed, what it has read is not to be trusted either.
func (v *View) Commit() error {
	if v.store.IsPartitioned() && !v.isStillServed() {
		return shards.ErrNotServed
	} else if v.lacksRoom() {
		return limiter.ErrOutOfMemory
	}
	v.noteUse()
	v.storeEntries()
	v.replaced = v.replaced[:0]
	v.journal.Forget()
	for _, action := range v.onCommit {
		action()
	}
	return nil
}

// isStillServed reports whether the keys have been this node's all along. It leaves
// them locked, so that they stay so.
func (v *View) isStillServed() bool {
	v.relock()
	present := v.tx.At(v.clock())
	return !slices.ContainsFunc(v.slots, func(s *slot) bool { return s.tenure == 0 || s.tenure != present.Tenure(&s.key) })
}

func (v *View) storeEntries() {
	for _, s := range v.slots {
		if !s.isDirty {
			if s.Weight > s.loadedWeight {
				v.relock()
				v.tx.SetWeight(&s.key, s.Weight)
				s.loadedWeight = s.Weight
			}
			continue
		}
		v.relock()
		v.tx.Put(&s.key, &s.Entry)
		s.isDirty, s.loadedWeight, v.hasStored = false, s.Weight, true
	}
}

// Close rolls back what was not committed and lets go of the keys. The view can
// then be used again.
func (v *View) Close() {
	v.RollBack(Savepoint{})
	v.storeEntries()
	if v.isClaimed || v.isAll && v.isLocked {
		v.relock()
		v.tx = v.tx.At(v.clock())
	}
	v.KeepOnlyClaim()
	if v.isClaimed {
		v.store.Release(&v.locks)
	}
	v.isClaimed, v.isAll, v.hasStored, v.hasFlushed, v.index, v.onCommit = false, false, false, false, nil, nil

	if len(v.slots) > fewSlots || cap(v.replaced) > 8*fewSlots {
		v.slots, v.replaced, v.journal, v.locks = nil, nil, algorithms.Journal{}, shards.LockSet{}
	}
	for _, s := range v.slots {
		*s = slot{}
	}
	clear(v.replaced[:cap(v.replaced)])
	v.slots = v.slots[:0]
	v.locks.Reset()
}

// Savepoint is a moment to roll back to.
type Savepoint struct{ entries, objects, actions int }

// Savepoint returns the present moment.
func (v *View) Savepoint() Savepoint {
	return Savepoint{len(v.replaced), v.journal.Len(), len(v.onCommit)}
}

// RollBack undoes all that was done since the savepoint.
func (v *View) RollBack(to Savepoint) {
	for i := len(v.replaced) - 1; i >= to.entries; i-- {
		r := &v.replaced[i]
		r.slot.Entry, r.slot.isDirty = r.entry, r.wasDirty || v.hasStored
	}
	v.replaced, v.onCommit = v.replaced[:to.entries], v.onCommit[:to.actions]
	v.journal.UndoTo(to.objects)
}

// OnCommit puts off an action that could not be undone.
func (v *View) OnCommit(action func()) { v.onCommit = append(v.onCommit, action) }

// Now returns the view's time.
func (v *View) Now() algorithms.Micros { return v.now }

// Journal returns where changes to objects must be noted.
func (v *View) Journal() *algorithms.Journal { return &v.journal }

// Get returns the entry of a key that the view holds: zero if it is absent.
func (v *View) Get(name []byte) shards.Entry { return v.slot(name).Entry }

// Put sets the entry of a key that the view holds.
func (v *View) Put(name []byte, entry shards.Entry) { v.put(v.slot(name), entry) }

// Walk returns a walker that sees the view's own writes, if it holds all keys.
func (v *View) Walk() shards.Walker {
	if !v.isAll {
		return v.store.Walk(v.now)
	}
	v.storeEntries()
	return v.tx.Walk()
}

// put sets an entry. One that has expired, as the zero Entry has, deletes the key.
func (v *View) put(s *slot, entry shards.Entry) {
	v.replaced = append(v.replaced, replacedEntry{s, s.Entry, s.isDirty})
	if entry.Expires <= v.now {
		entry = shards.Entry{}
	}
	s.Entry, s.isDirty = entry, true
}

func (v *View) slot(name []byte) *slot {
	if s := v.find(v.DB, name); s != nil {
		return s
	}
	if !v.isAll {
		panic("compat: the key was not declared")
	}
	s := v.addSlot(v.DB, bytes.Clone(name))
	v.load(s)
	return s
}

func (v *View) load(s *slot) {
	if v.tx.Get(&s.key, &s.Entry); s.Expires <= v.now {
		s.Entry = shards.Entry{}
	}
	s.loadedSize, s.loadedWeight, s.tenure = s.size(), s.Weight, v.tx.Tenure(&s.key)
}

func (v *View) find(db int, name []byte) *slot {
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

func (v *View) addSlot(db int, name []byte) *slot {
	n := len(v.slots)
	if n < cap(v.slots) && v.slots[:n+1][n] != nil {
		v.slots = v.slots[:n+1]
	} else {
		v.slots = append(v.slots, new(slot))
	}
	added := v.slots[n]
	added.db, added.name, added.key = db, name, v.store.Key(db, name)

	if n == fewSlots {
		v.index, n = map[slotName]*slot{}, 0
	}
	if v.index != nil {
		for _, s := range v.slots[n:] {
			v.index[slotName{s.db, string(s.name)}] = s
		}
	}
	return added
}

func (s *slot) exists() bool { return s.Kind != 0 }
