package shards

import "encoding/binary"

// Family is a group of hidden records whose names are text of any length, and that can be
// listed. They belong to database 0. Its values, from FirstFamily up, are the caller's.
type Family uint8

// FirstFamily is above any byte that another hidden record's name begins with.
const FirstFamily Family = 0x80

// The name of such a record is its family, a {tag} that gives it a slot, the size of the
// whole name in two bytes, and the text.
const familySizeAt, familyTextAt = 6, 8

// BeginName appends the start of a name in the family. Append its text, and call EndName.
func (f Family) BeginName(buf, tag []byte) []byte {
	return append(buf, byte(f), '{', tag[0], tag[1], tag[2], '}', 0, 0)
}

// EndName completes a name of under 64 KiB.
func EndName(name []byte) []byte {
	binary.LittleEndian.PutUint16(name[familySizeAt:], uint16(len(name)))
	return name
}

func hasFamily(name []byte) bool { return Family(name[0]) >= FirstFamily }

func hiddenNameSize(key []byte) int {
	if hasFamily(key) {
		return int(binary.LittleEndian.Uint16(key[familySizeAt:]))
	}
	return HiddenNameSize
}

// isHiddenName reports whether a key that was read from outside begins with a whole name.
func isHiddenName(key []byte) bool {
	return len(key) >= familyTextAt && hiddenNameSize(key) >= familyTextAt && hiddenNameSize(key) <= len(key)
}

// MayHold reports false if the store has never had a record of the family. That is far
// quicker to find out than that one record is absent.
func (s *Store) MayHold(f Family) bool { return s.seenFamilies[f-FirstFamily].Load() }

func (s *Store) sawFamily(name []byte) {
	if seen := &s.seenFamilies[Family(name[0])-FirstFamily]; !seen.Load() {
		seen.Store(true)
	}
}

// Place is how far a listing has come in a stripe. It means nothing to another process.
type Place uint64

// LastPlace is the end of a stripe.
const LastPlace Place = 1 << 32

// PlaceMark tells, all but certainly, the places of this process from those of any other.
func PlaceMark() uint64 { return hashKey(nil) }

// ListFamily calls found for some of a family's records in a stripe, from a place on, and
// returns the next place. It looks at about count records, and no more than one segment's. A
// listing from 0 to LastPlace finds exactly once each record that is there throughout.
//
// found runs under a lock: it must be quick, and must copy what it keeps.
func (w Walker) ListFamily(f Family, stripeIndex int, from Place, count int, found func(text []byte, entry *Entry, value []byte)) (next Place, err error) {
	next = LastPlace
	w.inStripe(uint64(stripeIndex), func(stripe *stripe) {
		if stripe.role != Serving || !w.store.HasLease(stripe.now) {
			err = ErrNotServed
			return
		}
		seg := stripe.tables[families].segmentAt(uint32(from))
		if seg == nil {
			return
		}
		next = Place(seg.endAfter(uint64(from), count))
		var entry Entry
		for at, r := range seg.all() {
			key := seg.key(at)
			if r.expires() <= stripe.now || Family(key[0]) != f {
				continue
			}
			name := seg.nameIn(key)
			if p := Place(position(hashKey(name))); from <= p && p < next {
				r.entry(&entry)
				found(name[familyTextAt:], &entry, key[len(name):])
			}
		}
	})
	return next, err
}
