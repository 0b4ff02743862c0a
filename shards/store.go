// Package shards keeps per-key state in lock-striped hash tables.
//
// A key's hash picks one of 256 stripes, each with its own lock. Inside a stripe
// a directory leads to small segments, which split and merge one at a time, so
// no pause grows with the number of keys. Keys and fixed-size states lie in
// pointer-free pages that the garbage collector does not scan.
package shards

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/slot"
)

// Databases is the number of separate keyspaces in a Store.
const Databases = 16

// Stripes is the number of separately locked parts of a Store.
const Stripes = 1 << stripeBits

const stripeBits = 8

// Never is the expiry of a key that has none. It is in the year 2255, and later
// ones are brought forward to it.
const Never algorithms.Micros = 1<<(64-kindBits-lengthBits) - 1

// Kind tells what an entry holds. Its values, from 1 to 14, are the caller's.
type Kind uint8

// Entry is the value of a key.
type Entry struct {
	// State has a time before the year 10500.
	State algorithms.State
	// Expires is the first moment at which the key is absent, swept or not.
	Expires algorithms.Micros
	Kind    Kind
	Weight  Weight
	// Replayed marks a state whose times were given by a caller, not the server.
	Replayed bool
	// Incarnation, unless 0, tells the key from earlier and later ones of its name.
	Incarnation uint32
	// Note is the caller's, of up to MaxNoteSize bytes. It and Incarnation need a store that IsUpgraded.
	Note string
}

// MaxNoteSize bounds Entry.Note.
const MaxNoteSize = 255

// Options are a store's settings. The zero value has no bound on memory.
type Options struct {
	// MaxBytes, unless 0, is the memory of keys past which the store is full.
	MaxBytes int64
	// Evicts makes a full store drop keys, the lightest first. Without it, the
	// caller must ask IsFull before it adds to the store.
	Evicts bool
	// NewObject returns an empty object for a kind of entry, or nil if that kind
	// has none. Only Apply needs it.
	NewObject func(Kind) algorithms.Object
	// StripeOf, if set, makes the store one part of a cluster: it picks each key's
	// stripe, and a stripe serves only with the role for that and a lease.
	StripeOf func(name []byte) uint8
	// GroupOf, if set, returns the group of a family record by its text, or 0 for none. See Reader.ListGroup.
	GroupOf func(text []byte) uint64
}

// Store is a map from keys to entries that expire. It is safe for concurrent use.
type Store struct {
	stripes [Stripes]stripe
	// directories repeats each table's, for Prefetch to read without a lock.
	directories [tableCount][Stripes]atomic.Pointer[[]*segment]
	options     Options
	changes     changes
	leaseEnd    atomic.Int64
	// used is the bytes that count against MaxBytes.
	used, maxBytes atomic.Int64
	// restoringUntil is when the headroom for Restore ends.
	restoringUntil        atomic.Int64
	restores              atomic.Uint64
	evictor               evictor
	holdings              holdings
	tiers                 [tierCount]atomic.Int64
	youngIDs              youngIDs
	expirations, refusals atomic.Int64
	// seenFamilies is for MayHold.
	seenFamilies [1<<8 - int(FirstFamily)]atomic.Bool
	// transientUntil is for MayHoldTransient.
	transientUntil [Stripes]atomic.Int64
	// groups has an index for each stripe, under its lock.
	groups [Stripes]*btree.BTreeG[member]
	// claiming is shared by claims, and taken whole by a transaction on all keys.
	claiming sync.RWMutex
	// whole is held by such a transaction, or by a cut, which else could fall behind a series of them.
	whole sync.Mutex
	// applying is shared by calls of Apply, and keeps a cut from beginning in the midst of one.
	applying sync.RWMutex
}

// tableSeed keys the hash of a name. Users choose names, so it must resist chosen collisions.
var tableSeed = maphash.MakeSeed()

// stripeShift is where the bits lie that pick a stripe: between those that a segment's index
// uses, and those that pick the segment.
const stripeShift = 16

func hashKey(name []byte) uint64 { return maphash.Bytes(tableSeed, name) }

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{options: options, evictor: evictor{freed: math.MaxInt64}}
	s.SetBound(options.MaxBytes)
	if !s.IsPartitioned() {
		s.leaseEnd.Store(math.MaxInt64)
		return s
	}
	for i := range s.stripes {
		s.stripes[i].role = Following
	}
	return s
}

// Key is a name, and once it has been through Store.Hash, where that belongs. It remembers
// where its record lies, so a Put after a Get does not search again.
type Key struct {
	// Name is not copied.
	Name []byte
	// IsHidden says that it is a hidden record's.
	IsHidden bool
	// MayHoldObject has Prefetch load more of the record.
	MayHoldObject bool

	db, stripe uint8
	// Once it is located, and for as long as the stripe's layout holds, these say whether it
	// has a record, and where. Before that, the segment is a guess.
	isLocated, isFound bool
	at                 ref
	segment            *segment
	layout             uint64
	hash               uint64
}

// Key returns the key for a name in a database.
func (s *Store) Key(db int, name []byte) Key {
	key := Key{Name: name}
	s.Hash(&key, db)
	return key
}

// HiddenKey returns the key for a hidden record's name.
func (s *Store) HiddenKey(db int, name []byte) Key {
	key := Key{Name: name, IsHidden: true}
	s.Hash(&key, db)
	return key
}

// Hash works out where a key belongs in a database, and starts to load that part of the index.
// It is best done well before locking.
//
//go:norace
func (s *Store) Hash(key *Key, db int) {
	key.hash, key.db, key.isLocated = hashKey(key.Name), uint8(db), false
	switch name := key.Name; {
	case key.IsHidden && HasFamily(name):
		key.db, key.stripe = families, stripeOfTag(FamilyTag(name))
	case key.IsHidden:
		key.db, key.stripe = hidden+key.db, stripeOfTag(name[len("{"):])
	case s.IsPartitioned():
		key.stripe = s.options.StripeOf(name)
	case isGrouped(name):
		key.stripe = stripeOfTag(name[len(GroupedPrefix):])
	default:
		key.stripe = uint8(key.hash >> stripeShift)
	}
	var seg *segment
	if directory := s.directories[key.db][key.stripe].Load(); directory != nil { // with no lock: see prefetch.go
		seg = (*directory)[uint64(position(key.hash))*uint64(len(*directory))>>32]
	}
	key.segment = seg
	if seg != nil { // the compiler's own check would read it, and wait for that
		fetchSoon(addressOf(&seg.index[key.hash%indexSlots]), addressOf(&seg.nextSweep), addressOf(&s.stripes[key.stripe]))
	}
}

// GroupedPrefix puts a key in the stripe of a slot's hidden records, when that slot's tag and a brace follow.
// So a subject's keys, terms and ids take one lock.
const GroupedPrefix = "rl:{"

func isGrouped(name []byte) bool {
	const tagEnd = len(GroupedPrefix + "tag")
	return len(name) > tagEnd && string(name[:len(GroupedPrefix)]) == GroupedPrefix && name[tagEnd] == '}'
}

func stripeOfTag(tag []byte) uint8 { return uint8(StripeOfSlot(slot.OfTag(tag))) }

func (k *Key) home() home { return home{k.stripe, k.db} }

// Stripe returns the key's stripe.
func (k *Key) Stripe() int { return int(k.stripe) }

// Forget drops where the key's record lies, so that a key which is kept pins nothing.
func (k *Key) Forget() { k.segment, k.isLocated = nil, false }
