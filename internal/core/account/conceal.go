package account

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Concealment gives fingerprints to the subjects that were stored before their policy was secret.
type Concealment struct {
	Policies []*policy.Policy
	// PrefixOf returns the longest of the users' prefixes that a secret has.
	PrefixOf func(secret []byte) []byte
	// Overwrites says that a record with a secret is newer than one with its fingerprint, as after a restore.
	Overwrites bool
}

// Conceal renames the stripe's records, and reports whether there were any. Each is renamed by itself,
// so none of its subjects may be decided on meanwhile.
func (s *Sweep) Conceal(c Concealment) (hasChanged bool, err error) {
	byName, byScope := map[string]*policy.Policy{}, map[uint64]bool{}
	for _, p := range c.Policies {
		byName[string(p.SubjectText(nil, false).Policy)], byScope[p.IDScope()] = p, true
	}
	var text policy.KeyText
	hasSecret := func() bool {
		return text.Mark == ':' && byName[string(text.Policy)] != nil && !fingerprint.Is(text.Subject)
	}
	isKey := func(_ source, name []byte, _ *shards.Entry, _ []byte) bool { return text.ReadKey(name) && hasSecret() }
	isRecord := func(_ source, name []byte, _ *shards.Entry, _ []byte) bool {
		return text.Read(withoutPage(shards.FamilyText(name))) && hasSecret()
	}
	isID := func(_ source, _ []byte, entry *shards.Entry, value []byte) bool {
		subject := limiter.SubjectOf(entry, value)
		return byScope[subject.Scope] && !fingerprint.Is(subject.Name) && !isAddress(subject.Name)
	}
	rename := func(name []byte, isHidden bool) error {
		hasChanged = true
		if isHidden {
			isRecord(nil, name, nil, nil)
		} else {
			isKey(nil, name, nil, nil)
		}
		h := Holder{Policy: byName[string(text.Policy)], Subject: text.Subject}
		h.Conceal(nil, c.PrefixOf(text.Subject))
		return s.rename(name, isHidden, &h, c.Overwrites)
	}
	err = cmp.Or(
		s.each(shards.KeyTable, isKey, func(name []byte) error { return rename(name, false) }),
		s.each(shards.FamilyTable, isRecord, func(name []byte) error { return rename(name, true) }),
		s.each(shards.HiddenTable, isID, func(name []byte) error {
			hasChanged = true
			return s.lock(s.Store.HiddenKey(0, name), nil, concealID)
		}),
	)
	return hasChanged, err
}

// isAddress is for an id, which does not say whether its subject was anonymous.
func isAddress(subject []byte) bool {
	_, ok := access.ParseNetwork(string(subject))
	return ok
}

// withoutPage returns the text of a page's ledger, and any other record's as it is.
func withoutPage(text []byte) []byte {
	if bytes.HasPrefix(text, []byte(pageMark)) {
		_, text, _ = bytes.Cut(text, []byte(":"))
	}
	return text
}

// rename is for a name that ends in the holder's secret.
func (s *Sweep) rename(name []byte, isHidden bool, h *Holder, overwrites bool) error {
	from, to := shards.Key{Name: name, IsHidden: isHidden}, shards.Key{Name: slices.Concat(name[:len(name)-len(h.Secret)], h.Subject), IsHidden: isHidden}
	var others [][]byte
	if isHidden {
		shards.EndName(to.Name)
	} else {
		others = append(others, to.Name)
	}
	s.Store.Hash(&from, 0)
	s.Store.Hash(&to, 0)
	return s.lock(from, others, func(tx *shards.Tx, from *shards.Key) error {
		var entry shards.Entry
		value := bytes.Clone(tx.GetHidden(from, &entry))
		if tx.Delete(from) && (overwrites || !tx.Get(&to, new(shards.Entry))) {
			tx.PutHidden(&to, &entry, value)
			h.keepLabelWith(&byName{space: tx, store: s.Store}, &entry, tx.Now())
		}
		return nil
	})
}

func (h *Holder) keepLabelWith(records *byName, kept *shards.Entry, now algorithms.Micros) {
	if h.Label.isEmpty() {
		return
	}
	name := h.labelName()
	entry, _ := records.GetHidden(name)
	if kept.Expires == shards.Never {
		entry = pinned(labelKind)
	} else if entry.Expires < kept.Expires {
		entry = shards.Entry{Kind: labelKind, Weight: shards.MaxWeight, Expires: kept.Expires}
	}
	entry.State.Time = now
	records.PutHidden(name, entry, h.Label.appendTo(nil))
}

func concealID(tx *shards.Tx, key *shards.Key) error {
	var entry shards.Entry
	if value := tx.GetHidden(key, &entry); value != nil {
		tx.PutHidden(key, &entry, limiter.WithSubject(value, fingerprint.Of(limiter.SubjectOf(&entry, value).Name)))
	}
	return nil
}
