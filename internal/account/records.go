// Package account keeps what is known of a subject beside its limits' keys: what was assigned
// and granted to it, its usage for export, and when it was last reset.
//
// Each is a hidden record in the subject's slot, so it commits, replicates and is backed up
// with the subject's keys. The formats are in docs/storage.md.
package account

import (
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// The kinds and the families of the records. The numbers are stored.
const (
	termsKind shards.Kind = iota + 2
	meterKind
	rosterKind

	rosters shards.Family = 0xfe
	meters  shards.Family = 0xff
)

// termsOf spreads policies over the other families, so that the store can tell at once that
// nobody has terms under most of them.
func termsOf(p *policy.Policy) shards.Family {
	return shards.FirstFamily + shards.Family(p.NameHash%uint64(rosters-shards.FirstFamily))
}

// Holder is a subject under a policy.
type Holder struct {
	Policy      *policy.Policy
	Subject     []byte
	IsAnonymous bool
}

// appendName names a record after the key of the limit at an index, or past the last, of the ban.
func (h *Holder) appendName(buf []byte, f shards.Family, tag []byte, i int, call *grammar.Call) []byte {
	return shards.EndName(h.Policy.AppendKeyText(f.BeginName(buf[:0], tag), i, call, h.Subject, h.IsAnonymous))
}

func (h *Holder) name(f shards.Family, i int, call *grammar.Call) []byte {
	return h.appendName(make([]byte, 0, 64+len(h.Subject)), f, policy.TagOf(h.Subject), i, call)
}

func (h *Holder) termsName() []byte { return h.name(termsOf(h.Policy), len(h.Policy.Limits), nil) }

// Records is a transaction that holds a subject's keys.
type Records interface {
	GetHidden(name []byte) (shards.Entry, []byte)
	PutHidden(name []byte, entry shards.Entry, value []byte)
}
