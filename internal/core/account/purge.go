package account

import (
	"cmp"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Purge deletes the keys, the ids and the records of a policy's subjects that match. It returns a hash of each
// one's name, by which those that have something in several stripes can be counted once.
func (s *Sweep) Purge(p *policy.Policy, matches func(subject []byte) bool) (purged []uint64, err error) {
	seen := map[uint64]bool{}
	isPurged := func(subject []byte) bool {
		if !matches(subject) {
			return false
		}
		if hash := xxhash.Sum64(subject); !seen[hash] {
			seen[hash], purged = true, append(purged, hash)
		}
		return true
	}
	var text policy.KeyText
	isID := func(_ source, _ []byte, entry *shards.Entry, value []byte) bool {
		subject := limiter.SubjectOf(entry, value)
		return subject.Scope == p.IDScope() && isPurged(subject.Name)
	}
	isKey := func(_ source, name []byte, _ *shards.Entry, _ []byte) bool {
		return text.ReadKey(name) && text.IsUnder(p) && isPurged(text.Subject)
	}
	isRecord := func(_ source, name []byte, _ *shards.Entry, _ []byte) bool {
		return text.Read(shards.FamilyText(name)) && text.IsUnder(p) && isPurged(text.Subject) // and so no page
	}
	err = cmp.Or(
		s.each(shards.HiddenTable, isID, s.deleteID),
		s.each(shards.KeyTable, isKey, s.deleteKey),
		s.each(shards.FamilyTable, isRecord, s.deleteRecord),
	)
	return purged, err
}

func deleteIn(tx *shards.Tx, key *shards.Key) error {
	tx.Delete(key)
	return nil
}

func (s *Sweep) deleteKey(name []byte) error { return s.lock(s.Store.Key(0, name), nil, deleteIn) }

func (s *Sweep) deleteID(name []byte) error {
	key := s.Store.HiddenKey(0, name)
	return s.lock(key, nil, deleteIn)
}

func (s *Sweep) deleteRecord(name []byte) error {
	return s.editRecord(name, func(records *byName, _ *policy.KeyText, entry *shards.Entry, value []byte) error {
		if isLedger(entry) && s.meter.load(records, name, entry, value, anyCalendar) == nil {
			s.meter.delete(records)
		} else {
			records.PutHidden(name, shards.Entry{}, nil)
		}
		return nil
	})
}
