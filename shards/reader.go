package shards

import "github.com/rlserver/rlserver/algorithms"

// Table is a part of database 0 that a Reader can list.
type Table uint8

// The tables.
const (
	KeyTable    Table = 0
	HiddenTable Table = hidden
	FamilyTable Table = families
)

// Place is how far a listing has come in a stripe. It means nothing to another process.
type Place uint64

// LastPlace is the end of a stripe.
const LastPlace Place = 1 << 32

// PlaceMark tells, all but certainly, the places of this process from those of any other.
func PlaceMark() uint64 { return hashKey(nil) }

// Reader looks at one stripe, whose lock it holds. What it gives out lasts only as long as that.
type Reader struct {
	store  *Store
	stripe *stripe
	index  uint8
}

// Visitor is given a record's name, its entry less any object, and if it is hidden, its value.
type Visitor func(name []byte, entry *Entry, value []byte)

// Read calls read with a stripe's lock held, so that must be quick. It fails with ErrNotServed
// unless the stripe is this store's to decide on.
func (s *Store) Read(stripeIndex int, now algorithms.Micros, read func(Reader)) error {
	stripe := &s.stripes[stripeIndex]
	now = stripe.lock(now)
	defer stripe.mu.Unlock()
	if stripe.role != Serving || !s.HasLease(now) {
		return ErrNotServed
	}
	read(Reader{s, stripe, uint8(stripeIndex)})
	return nil
}

// Reader returns one for the stripe of a key that the transaction holds.
func (tx *Tx) Reader(key *Key) (r Reader, ok bool) {
	return Reader{tx.store, &tx.store.stripes[key.stripe], key.stripe}, tx.held.hasStripe(key.stripe)
}

// Now returns the stripe's time. No later decision on its keys has an earlier one.
func (r Reader) Now() algorithms.Micros { return r.stripe.now }

// List visits about count of a table's records, from a place on, and returns the next place. It looks at no
// more than one segment. A listing from 0 to LastPlace finds exactly once each record that is there throughout.
func (r Reader) List(t Table, from Place, count int, visit Visitor) (next Place) {
	seg := r.stripe.tables[t].segmentAt(uint32(from))
	if seg == nil {
		return LastPlace
	}
	next = Place(seg.endAfter(uint64(from), count))
	isWhole := from == Place(seg.prefix) && next == Place(seg.end())
	var entry Entry
	for at, record := range seg.all() {
		if record.expires() <= r.stripe.now {
			continue
		}
		if !isWhole {
			if place := Place(position(hashKey(seg.nameIn(seg.key(at))))); place < from || place >= next {
				continue
			}
		}
		seg.visit(at, &entry, visit)
	}
	return next
}

// endAfter returns the position that lies about count records after another, within the segment.
func (s *segment) endAfter(from uint64, count int) uint64 {
	if count >= int(s.live) {
		return s.end()
	}
	return min(s.end(), from+1+s.width()*uint64(count)/uint64(s.live))
}

func (s *segment) visit(at ref, entry *Entry, visit Visitor) {
	key := s.key(at)
	name := s.nameIn(key)
	s.record(at).entry(entry)
	visit(name, entry, key[len(name):])
}

// GetHidden returns a family record of the stripe, or the zero Entry.
func (r Reader) GetHidden(name []byte) (entry Entry, value []byte) {
	key := Key{Name: name, IsHidden: true, hash: hashKey(name), db: families, stripe: r.index}
	record := r.stripe.search(&key)
	if record == nil || record.expires() <= r.stripe.now {
		return entry, nil
	}
	record.entry(&entry)
	return entry, key.segment.key(key.at)[len(name):]
}
