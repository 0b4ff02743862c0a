package account

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Usage is one row of an export.
type Usage struct {
	Subject []byte
	// Per is the value that it is for, if the limit is counted for each.
	Per []byte
	ledger.Row
}

// Export reads one limit's usage from a store, a piece at a time.
type Export struct {
	// MayList reports whether the caller may see a subject.
	MayList func(subject []byte) bool

	store   *shards.Store
	policy  *policy.Policy
	limit   *policy.Limit
	query   ledger.Query
	subject []byte

	reader shards.Reader
	rows   []Usage
	err    error
	// texts is where the rows' subjects and values are copied to.
	texts         []byte
	meter         meter
	effectiveRule effectiveRule
	terms         terms
	name          []byte
}

// NewExport refuses a limit whose usage is not kept, and a query whose totals are not final. It leaves out
// the periods that ended more than keep ago.
func NewExport(store *shards.Store, p *policy.Policy, limit string, o *grammar.UsageOptions, now, keep algorithms.Micros) (*Export, error) {
	own, err := p.FindLimit(limit)
	if err != nil {
		return nil, err
	}
	if !own.IsMetered() {
		return nil, policy.CallError(fmt.Sprintf("the usage of %s is not kept: that takes a calendar window and durable: true", usertext.Quote([]byte(limit))))
	}
	x := &Export{store: store, policy: p, limit: own, subject: o.Subject}
	x.query = ledger.Query{ByDay: o.ByDay, Now: now, KeptAfter: now - keep}
	if o.IsPrevious {
		x.query.Selection = ledger.Previous
	} else if !o.From.IsZero() || !o.To.IsZero() {
		zone := own.Rule.Calendar.Zone
		x.query.Selection = ledger.InRange
		x.query.Range = ledger.Span{Start: startOf(o.From, zone, ledger.Unbounded.Start), End: startOf(o.To, zone, ledger.Unbounded.End)}
	}
	return x, x.query.CheckCalendar(own.Rule.Calendar)
}

// startOf returns when a date begins in a zone.
func startOf(date time.Time, zone *time.Location, ifZero algorithms.Micros) algorithms.Micros {
	if date.IsZero() {
		return ifZero
	}
	noon := time.Date(date.Year(), date.Month(), date.Day(), 12, 0, 0, 0, zone)
	start, _ := algorithms.Calendar{Period: algorithms.Daily, Zone: zone}.WindowAt(algorithms.Micros(noon.UnixMicro()))
	return start
}

// HasPer reports whether the limit is counted for each value within a subject.
func (x *Export) HasPer() bool { return x.limit.Per != "" }

// Append appends the rows of one piece of a stripe, and returns the next place. A piece is short, since
// decisions in its stripe wait for it.
func (x *Export) Append(rows []Usage, stripe int, from shards.Place, count int, now algorithms.Micros) (_ []Usage, next shards.Place, err error) {
	const longLedgers = 32 // of which each may give hundreds of rows
	if x.query.ByDay || x.query.Selection == ledger.InRange {
		count = min(count, longLedgers)
	}
	x.rows, x.err = rows, nil
	err = x.store.Read(stripe, now, func(r shards.Reader) {
		x.reader, x.query.Now = r, r.Now()
		next = x.list(from, count)
	})
	return x.rows, next, cmp.Or(err, x.err)
}

func (x *Export) list(from shards.Place, count int) shards.Place {
	h := Holder{Policy: x.policy, Subject: x.subject}
	switch {
	case x.subject == nil:
		return x.reader.List(shards.FamilyTable, from, count, x.visit)
	case x.HasPer():
		return x.reader.ListGroup(x.store.GroupOf(h.name(ledgers, x.limit, nil)), from, count, x.visit)
	}
	visitOwn := func() {
		name := h.name(ledgers, x.limit, nil)
		entry, value := x.reader.GetHidden(name)
		x.visit(name, &entry, value)
	}
	visitOwn()
	if x.policy.SeparatesAddresses() {
		h.IsAnonymous = true
		visitOwn()
	}
	return shards.LastPlace
}

func isLedger(entry *shards.Entry) bool { return entry.Kind == ledgerKind || entry.Kind == meterKind }

func (x *Export) visit(name []byte, entry *shards.Entry, value []byte) {
	var text policy.KeyText
	if x.err != nil || !isLedger(entry) || !text.Read(shards.FamilyText(name)) {
		return
	}
	if !text.IsUnder(x.policy) || !text.IsFor(x.limit) {
		return
	}
	h, matched := Holder{Policy: x.policy, Subject: text.Subject}, text.Subject
	if x.policy.IsSecret && fingerprint.Is(text.Subject) {
		h.ReadLabel(&x.reader)
		matched = h.Label.Prefix
	}
	if !x.MayList(matched) {
		return
	}
	x.err = x.meter.load(&x.reader, name, entry, value, x.limit.Rule.Calendar)
	if x.err != nil {
		return
	}
	row := Usage{Subject: x.keep(text.Subject)}
	if text.HasValue {
		row.Per = x.keep(policy.Unescape(text.Value))
	}
	var quota func() ledger.Quota
	if !x.policy.IsRetired && !x.limit.IsRetired {
		quota = func() ledger.Quota { return x.quotaOf(&row, h.Label) }
	}
	err := x.meter.Rows(&x.query, quota, func(r ledger.Row) { x.rows = append(x.rows, Usage{row.Subject, row.Per, r}) })
	x.err = cmp.Or(x.err, err)
}

func (x *Export) keep(text []byte) []byte {
	const blockSize = 16 << 10
	if len(x.texts)+len(text) > cap(x.texts) {
		x.texts = make([]byte, 0, blockSize)
	}
	x.texts = append(x.texts, text...)
	return x.texts[len(x.texts)-len(text):]
}

// quotaOf finds the one that holds now, which may have changed since the subject's last call.
func (x *Export) quotaOf(row *Usage, label Label) ledger.Quota {
	h, family := Holder{Policy: x.policy, Subject: row.Subject, IsAnonymous: x.meter.IsAnonymous, Label: label}, termsOf(x.policy.NameHash)
	x.terms = x.terms[:0]
	if x.store.MayHold(family) {
		x.appendTerms(&h, nil)
		if row.Per != nil {
			x.appendTerms(&h, row.Per)
		}
	}
	x.effectiveRule.decideFor(&h, x.limit, row.Per, x.meter.Plan, x.terms, x.query.Now)
	return x.effectiveRule.quota()
}

func (x *Export) appendTerms(h *Holder, value []byte) {
	x.name = h.appendName(x.name, termsOf(x.policy.NameHash), shards.FamilyTag(x.meter.name), nil, value)
	_, record := x.reader.GetHidden(x.name)
	x.err = cmp.Or(x.err, x.terms.appendRecord(record, value))
}
