// Package account keeps what is known of a subject beside its limits' keys: what was assigned
// and granted to it, its ledgers, any pause, and when it was last reset.
//
// Each is a hidden record in the subject's slot, so it commits, replicates and is backed up
// with the subject's keys. The formats are in docs/storage.md.
package account

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// The kinds of the records. The numbers are stored.
const (
	termsKind shards.Kind = iota + 2
	meterKind             // a ledger in format 2
	resetMarkerKind
	ledgerKind
	pageKind
	grantIDKind
	labelKind
	pauseKind
)

// The families, other than those of terms. Labels are among the reset markers.
const resetMarkers, ledgers shards.Family = 0xfe, 0xff

// pageMark begins the text of a page's name, and grantMark takes the place of a limit in that of a grant's id.
// No escaped name has either.
const pageMark, grantMark = "%+", "%#"

// termsOf spreads policies over the other families, so that the store can tell at once that
// nobody has terms under most of them.
func termsOf(policyHash uint64) shards.Family {
	return shards.FirstFamily + shards.Family(policyHash%uint64(resetMarkers-shards.FirstFamily))
}

// GroupOf is for shards.Options. It groups the records that differ only in their per value, or in being an address's.
func GroupOf(text []byte) uint64 {
	var t policy.KeyText
	if bytes.HasPrefix(text, []byte(pageMark)) || !t.Read(text) || !t.HasValue {
		return 0
	}
	t.Value, t.Mark = nil, ':'
	return xxhash.Sum64(t.Append(make([]byte, 0, 128))) | 1
}

// pinned returns the entry of a record that only its owner deletes. No clock does, since a clock can be wrong.
func pinned(kind shards.Kind) shards.Entry {
	return shards.Entry{Kind: kind, Weight: shards.Pinned, Expires: shards.Never}
}

// Holder is a subject under a policy.
type Holder struct {
	Policy      *policy.Policy
	Subject     []byte
	IsAnonymous bool
	// Secret is the subject as the call gave it, if Subject has been made its fingerprint.
	Secret []byte
	Label  Label
}

// Conceal replaces the subject with its fingerprint, which it appends to buf.
func (h *Holder) Conceal(buf, prefix []byte) {
	h.Secret, h.Subject = h.Subject, fingerprint.Append(buf, h.Subject)
	h.Label = Label{h.Policy.WildcardOf(h.Secret), prefix}
}

func (h *Holder) choose(c *policy.Choice) {
	switch {
	case h.IsAnonymous && h.Secret != nil:
		c.Make(h.Policy, h.Secret, true)
	case h.Secret != nil, h.Policy.IsSecret && fingerprint.Is(h.Subject):
		*c = h.Policy.ChooseConcealed(h.Subject, h.Secret, h.Label.Pattern)
	default:
		c.Make(h.Policy, h.Subject, h.IsAnonymous)
	}
}

func (h *Holder) text() policy.KeyText { return h.Policy.SubjectText(h.Subject, h.IsAnonymous) }

// appendName names a record after the subject's key for a limit, or its own for nil, with a per value or none.
func (h *Holder) appendName(buf []byte, f shards.Family, tag []byte, limit *policy.Limit, value []byte) []byte {
	text := h.text()
	return shards.EndName(text.AppendOf(f.BeginName(buf[:0], tag), limit, value))
}

func (h *Holder) name(f shards.Family, limit *policy.Limit, value []byte) []byte {
	return h.appendName(make([]byte, 0, 64+len(h.Subject)), f, policy.TagOf(h.Subject), limit, value)
}

// termsName is that of the subject's terms, or of those for one per value.
func (h *Holder) termsName(value []byte) []byte {
	return h.name(termsOf(h.Policy.NameHash), nil, value)
}

// nameOf returns that of a family's record with a text.
func nameOf(f shards.Family, t *policy.KeyText) []byte {
	return shards.EndName(t.Append(f.BeginName(nil, policy.TagOf(t.Subject))))
}

// source is somewhere to read a subject's records. A value lasts until the next write.
type source interface {
	GetHidden(name []byte) (shards.Entry, []byte)
}

// sink is somewhere to write them. The zero entry deletes one.
type sink interface {
	PutHidden(name []byte, entry shards.Entry, value []byte)
}

// Records is a transaction that holds a subject's keys.
type Records interface {
	source
	sink
	HiddenInGroup(like []byte) (names [][]byte)
	IsUpgraded() bool
}

// valuesOf returns the per values for which the subject has a record of a limit, or for nil, terms.
func (h *Holder) valuesOf(records Records, f shards.Family, limit *policy.Limit) (values [][]byte) {
	own := h.text()
	for _, name := range records.HiddenInGroup(h.name(f, limit, []byte{})) {
		var t policy.KeyText
		if t.Read(shards.FamilyText(name)) && t.Mark == own.Mark && bytes.Equal(t.Subject, own.Subject) {
			values = append(values, policy.Unescape(t.Value))
		}
	}
	return values
}

// byName reaches any of a subject's records in a keyspace that holds one, since they share a stripe.
type byName struct {
	space limiter.Keyspace
	store *shards.Store
	key   shards.Key
	entry shards.Entry
}

func (r *byName) GetHidden(name []byte) (shards.Entry, []byte) {
	defer r.key.Forget()
	r.key = r.store.HiddenKey(0, name)
	value := r.space.GetHidden(&r.key, &r.entry)
	return r.entry, value
}

func (r *byName) PutHidden(name []byte, entry shards.Entry, value []byte) {
	defer r.key.Forget()
	r.key = r.store.HiddenKey(0, name)
	r.entry = entry
	r.space.PutHidden(&r.key, &r.entry, value)
}
