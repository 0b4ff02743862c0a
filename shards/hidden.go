package shards

// Beside its keys, each database has hidden records, which no walk lists or counts as keys.
// They expire, are evicted and are saved as keys are.
//
// A hidden record has a name whose size can be told from its first bytes, an entry with no
// object, and a few bytes of value. The value is stored after the name, as if it were more
// of that, so it takes no memory outside the page and needs no encoding of its own.

// HiddenNameSize is the size of a hidden record's name, unless that has a Family.
const HiddenNameSize = 21

const (
	// hidden is added to a database's number, for its table of hidden records.
	hidden = Databases
	// families is the table of the hidden records that have one.
	families   = 2 * Databases
	tableCount = families + 1
)

// GetHidden is Get for a hidden record. Its value lasts until the next write or Unlock.
func (tx *Tx) GetHidden(key *Key, entry *Entry) (value []byte) {
	if !tx.Get(key, entry) {
		return nil
	}
	return key.segment.key(key.at)[len(key.Name):]
}

func (h home) isHidden() bool { return h.db >= hidden }

// nameIn returns the part of a record's key that it is found by.
func (h home) nameIn(key []byte) []byte {
	if h.isHidden() {
		return key[:hiddenNameSize(key)]
	}
	return key
}

// replaceValue reports false if the value does not fit in the record that the key has.
func (s *segment) replaceValue(key *Key, value []byte) bool {
	stored := s.key(key.at)[len(key.Name):]
	if len(stored) != len(value) {
		return false
	}
	copy(stored, value)
	return true
}
