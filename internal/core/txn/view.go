// Package txn runs several steps on the store as one: a view holds their keys, and can
// take back any of their writes.
package txn

import (
	"iter"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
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
	// User is whose writes they are.
	User string
	// Interrupted is polled by slow commands, which stop if it returns an error.
	Interrupted func() error
	// MaySee, unless nil, says which keys SCAN and KEYS may list.
	MaySee func(name []byte) bool

	store *shards.Store
	clock func() algorithms.Micros
	now   algorithms.Micros

	locks shards.LockSet
	tx    *shards.Tx // while it is locked
	hold  hold

	slots []*Slot
	index map[slotName]*Slot // nil while a search of slots is quicker

	replaced    []replacedEntry
	journal     algorithms.Journal
	onCommit    []func()
	afterClose  []func()
	reach       reach
	copied      int
	isAbandoned bool
	// filler has no subject until one is named or needed. subject is room for that.
	filler  shards.Filler
	subject []byte
}

// hold is how a view keeps others from its keys.
type hold uint8

const (
	notHeld          hold = iota
	locked                // their stripes are locked
	claimed               // they are claimed, and their stripes are free
	claimedAndLocked      // for a moment, to load or store them
)

// reach is how much has gone to the store ahead of Commit.
type reach uint8

const (
	reachedNothing reach = iota
	reachedEntries       // for a walk to see them
	reachedFlush
)

type replacedEntry struct {
	slot     *Slot
	entry    shards.Entry
	value    []byte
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
func (v *View) DeclareAll() { v.locks.AddOwn() }

// HoldsAll reports whether DeclareAll was called.
func (v *View) HoldsAll() bool { return v.locks.HasAll() }

// Holds reports whether the view holds a key of its database.
func (v *View) Holds(name []byte) bool { return v.HoldsAll() || v.find(v.DB, name) != nil }

// Lock takes the declared keys, for something quick.
func (v *View) Lock() {
	v.now = v.clock()
	v.lock()
	v.loadAll()
}

// TryLock is Lock for a caller that must not wait. If it reports false, the view holds
// nothing.
func (v *View) TryLock() bool {
	v.tx = v.store.TryLock(&v.locks, v.clock())
	if v.tx == nil {
		return false
	}
	v.hold = locked
	v.loadAll()
	return true
}

func (v *View) loadAll() {
	v.now = v.tx.Now()
	if v.HoldsAll() {
		v.now = max(v.now, v.clock()) // the wait may have been long
	}
	for _, s := range v.slots {
		v.load(s)
	}
}

// Claim takes the declared keys for something that may be slow, without holding
// up other keys.
func (v *View) Claim() {
	if v.HoldsAll() {
		v.Lock()
		return
	}
	v.store.Claim(&v.locks)
	v.hold = claimed
	v.Lock()
	v.Unlock() //nolint:staticcheck // Lock has loaded the entries
}

// lock locks the stripes, unless they are.
func (v *View) lock() {
	switch v.hold {
	case notHeld:
		v.tx, v.hold = v.store.Lock(&v.locks, v.now), locked
	case claimed:
		v.tx, v.hold = v.store.Lock(&v.locks, v.now), claimedAndLocked
	}
}

// Unlock frees the stripes, and keeps any claim.
func (v *View) Unlock() {
	switch v.hold {
	case locked:
		v.hold = notHeld
		v.tx.Unlock()
	case claimedAndLocked:
		v.hold = claimed
		v.tx.Unlock()
	}
}

// Commit makes the view's writes stand, unless there is no room for them. With
// shards.ErrNotServed, what it has read is not to be trusted either.
func (v *View) Commit() error {
	if v.store.IsPartitioned() && (v.isAbandoned || !v.isStillServed()) {
		return shards.ErrNotServed
	}
	filler := v.fillerIfCrowded()
	if why := v.findShortage(filler); why != 0 {
		return v.store.Refuse(filler, why, v.now)
	}
	v.noteUse()
	v.storeEntries(filler)
	v.replaced = v.replaced[:0]
	v.journal.Forget()
	for _, action := range v.onCommit {
		action()
	}
	return nil
}

// Abandon makes Commit in a cluster fail as if the keys were changing hands, so that all of the view is soon tried again.
func (v *View) Abandon() { v.isAbandoned = true }

// isStillServed reports whether the keys have been this node's all along. It leaves
// them locked, so that they stay so.
func (v *View) isStillServed() bool {
	v.lock()
	present := *v.tx
	present.Advance(v.clock())
	return !slices.ContainsFunc(v.slots, func(s *Slot) bool { return s.tenure == 0 || s.tenure != present.Tenure(&s.key) })
}

func (v *View) storeEntries(filler *shards.Filler) {
	for _, s := range v.slots {
		if !s.isDirty {
			if s.Weight > s.loadedWeight {
				v.lock()
				v.tx.SetWeight(&s.key, s.Weight)
				s.loadedWeight = s.Weight
			}
			continue
		}
		v.lock()
		v.tx.ChargeTo(filler)
		if s.isHidden() {
			v.tx.PutHidden(&s.key, &s.Entry, s.value)
		} else {
			v.tx.Put(&s.key, &s.Entry)
		}
		s.isDirty, s.loadedWeight, v.reach = false, s.Weight, max(v.reach, reachedEntries)
	}
}

// Close rolls back what was not committed and lets go of the keys. The view can
// then be used again.
func (v *View) Close() {
	v.RollBack(Savepoint{})
	v.storeEntries(nil)
	if mayBeSlow := v.hold >= claimed || v.hold == locked && v.HoldsAll(); mayBeSlow {
		v.lock()
		v.tx.Advance(v.clock())
	}
	v.Unlock()
	if v.hold == claimed {
		v.store.Release(&v.locks)
	}
	v.hold, v.reach, v.index, v.onCommit, v.copied = notHeld, reachedNothing, nil, nil, 0

	if len(v.slots) > fewSlots || cap(v.replaced) > 8*fewSlots {
		v.slots, v.replaced, v.journal, v.locks = nil, nil, algorithms.Journal{}, shards.LockSet{}
	}
	for _, s := range v.slots {
		*s = Slot{}
	}
	clear(v.replaced[:cap(v.replaced)])
	v.slots, v.filler, v.isAbandoned = v.slots[:0], shards.Filler{}, false
	v.locks.Reset()
	for _, action := range v.afterClose {
		action()
	}
	v.afterClose = nil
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
		r.slot.Entry, r.slot.value, r.slot.isDirty = r.entry, r.value, r.wasDirty || v.reach != reachedNothing
	}
	v.replaced, v.onCommit = v.replaced[:to.entries], v.onCommit[:to.actions]
	v.journal.UndoTo(to.objects)
}

// OnCommit puts off an action that could not be undone.
func (v *View) OnCommit(action func()) { v.onCommit = append(v.onCommit, action) }

// AfterClose is OnCommit for an action that may be slow, and so waits until the keys are free.
func (v *View) AfterClose(action func()) {
	v.OnCommit(func() { v.Defer(action) })
}

// Defer runs an action once the keys are free, whether or not the view has committed.
func (v *View) Defer(action func()) { v.afterClose = append(v.afterClose, action) }

// ReplacedSince yields the name of each key that has been set since a savepoint, and the entry that it had.
func (v *View) ReplacedSince(since Savepoint) iter.Seq2[[]byte, *shards.Entry] {
	return func(yield func([]byte, *shards.Entry) bool) {
		for i := since.entries; i < len(v.replaced); i++ {
			if r := &v.replaced[i]; !r.slot.isHidden() && !yield(r.slot.key.Name, &r.entry) {
				return
			}
		}
	}
}

// Now returns the view's time.
func (v *View) Now() algorithms.Micros { return v.now }

// IsUpgraded reports whether the store may write its latest format.
func (v *View) IsUpgraded() bool { return v.store.IsUpgraded() }

// Journal returns where changes to objects must be noted.
func (v *View) Journal() *algorithms.Journal { return &v.journal }

// Get returns the entry of a key that the view holds: zero if it is absent.
func (v *View) Get(name []byte) shards.Entry { return v.Slot(name).Entry }

// Put sets the entry of a key that the view holds.
func (v *View) Put(name []byte, entry shards.Entry) { v.Set(v.Slot(name), entry) }

// Walk returns a walker that sees the view's own writes, if it holds all keys.
func (v *View) Walk() shards.Walker {
	if !v.HoldsAll() {
		return v.store.Walk(v.now)
	}
	v.storeEntries(v.fillerIfCrowded())
	return v.tx.Walk()
}

// WouldFlushAccounts reports whether a flush of database 0 would take usage or terms with it, as it must while
// a cluster has nodes that know no other way.
func (v *View) WouldFlushAccounts() bool {
	return !v.store.IsUpgraded() && v.store.MayHoldFamilies()
}

// Flush deletes the keys of the databases from first up to end. The view must hold all
// keys. It is always quick, as it only lets go of the tables, and cannot be rolled back.
func (v *View) Flush(first, end int) {
	v.storeEntries(nil) // for those who watch them
	for db := first; db < end; db++ {
		v.tx.Clear(db)
	}
	for _, s := range v.slots {
		v.load(s)
	}
	v.reach = reachedFlush
}

// Set sets a slot's entry. One that has expired, as the zero Entry has, deletes the key.
func (v *View) Set(s *Slot, entry shards.Entry) {
	v.replaced = append(v.replaced, replacedEntry{s, s.Entry, s.value, s.isDirty})
	if entry.Expires <= v.now {
		entry = shards.Entry{}
	}
	s.Entry, s.isDirty = entry, true
}
