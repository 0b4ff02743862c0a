package account

import (
	"cmp"

	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Purge deletes the keys, the ids and the records of a policy's subjects that match, and returns those subjects.
func (s *Sweep) Purge(p *policy.Policy, matches func(subject []byte) bool) (purged map[string]bool, err error) {
	purged = map[string]bool{}
	isPurged := func(subject []byte) bool {
		if !matches(subject) {
			return false
		}
		purged[string(subject)] = true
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
