package shards

import (
	"encoding/binary"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// Family is a group of hidden records whose names are text of any length, and that can be
// listed. They belong to database 0, and those of one slot share a stripe. A pinned one never
// expires. Its values, from FirstFamily up, are the caller's.
type Family uint8

// FirstFamily is above any byte that another hidden record's name begins with. So is Transient.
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

// FamilyTag returns the tag of a family record's name.
func FamilyTag(name []byte) []byte { return name[2 : familySizeAt-1] }

// FamilyText returns the text of a family record's name.
func FamilyText(name []byte) []byte { return name[familyTextAt:hiddenNameSize(name)] }

// StripeOfSlot returns the stripe of a slot's family records, and in a cluster of its keys too.
func StripeOfSlot(s int) int { return s / (slot.Count / Stripes) }

// HasFamily reports whether a hidden record's name begins with one.
func HasFamily(name []byte) bool { return Family(name[0]) >= Transient }

func hiddenNameSize(key []byte) int {
	if HasFamily(key) {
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

// MayHoldFamilies reports false if the store has never had a record of any.
func (s *Store) MayHoldFamilies() bool {
	for i := range s.seenFamilies {
		if s.seenFamilies[i].Load() {
			return true
		}
	}
	return false
}
