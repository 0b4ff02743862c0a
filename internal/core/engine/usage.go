package engine

import (
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// ErrStaleCursor ends an export that could otherwise miss a subject, or give one twice.
const ErrStaleCursor policy.CallError = "the cursor is no longer valid, as after a restart or a failover: begin again from 0"

// Cursor is how far an export has come: the mark of a process, a stripe, and a place in that. It
// has no mark at the start of a cluster's stripe, which is the same on every node.
type Cursor uint64

const (
	placeBits = 32
	markAt    = placeBits + 8
	markBits  = 63 - markAt
)

func (c Cursor) stripe() int { return int(c >> placeBits % shards.Stripes) }

func (c Cursor) place() shards.Place { return shards.Place(c % (1 << placeBits)) }

func (e *Engine) cursorAt(stripe int, place shards.Place) Cursor {
	c := Cursor(stripe)<<placeBits + Cursor(place)
	if c >= 1<<markAt || c == 0 || c.place() == 0 && e.Store.IsPartitioned() {
		return c % (1 << markAt)
	}
	return c | Cursor(shards.PlaceMark()>>(64-markBits))<<markAt
}

// UsageQuery asks for one page of a limit's usage.
type UsageQuery struct {
	Policy, Limit string
	// UsageOptions has a Count of at least 1.
	grammar.UsageOptions
	// Cursor is 0 for the first page.
	Cursor Cursor
}

func (q *UsageQuery) stripe() int {
	if q.Subject != nil {
		return shards.StripeOfSlot(fingerprint.SlotOf(q.Subject))
	}
	return q.Cursor.stripe()
}

// UsagePage may be empty, and yet not the last.
type UsagePage struct {
	Rows []account.Usage
	// HasPer says that the rows are each for one value within a subject.
	HasPer bool
	// Next is 0 after the last page.
	Next Cursor
}

// pageBudget is how much more a page takes.
type pageBudget struct{ rows, bytes int }

func budgetOf(q *UsageQuery) pageBudget { return pageBudget{rows: q.Count, bytes: 1 << 20} }

func (b *pageBudget) take(rows []account.Usage) {
	b.rows -= len(rows)
	for i := range rows {
		b.bytes -= len(rows[i].Subject) + len(rows[i].Per)
	}
}

func (b *pageBudget) isSpent() bool { return b.rows <= 0 || b.bytes <= 0 }

// Usage returns a page of an export, from whichever nodes have it. Over all pages, each
// subject whose usage is there throughout comes exactly once.
func (e *Engine) Usage(c *Caller, q UsageQuery) (page UsagePage, err error) {
	if _, err := e.newExport(c, &q); err != nil {
		return page, err
	}
	left := budgetOf(&q)
	for isFirst := true; err == nil && !left.isSpent() && (isFirst || q.Cursor != 0); isFirst = false {
		var a PeerResponse
		a, err = e.askAboutStripe(c, q.stripe(), PeerRequest{Usage: &q})
		left.take(a.Page.Rows)
		page = UsagePage{append(page.Rows, a.Page.Rows...), a.Page.HasPer, a.Page.Next}
		q.Cursor = page.Next
	}
	return page, err
}

func (e *Engine) newExport(c *Caller, q *UsageQuery) (*account.Export, error) {
	isOfLedger := q.ByDay || q.Subject != nil || !q.From.IsZero() || !q.To.IsZero()
	switch {
	case !c.User.May(access.Read):
		return nil, Forbid(c.User, "read")
	case q.Subject != nil && authorizeSubject(c.User, q.Subject) != nil:
		return nil, ErrKeyDenied
	case isOfLedger && !e.Store.IsUpgraded():
		return nil, shards.ErrNotUpgraded
	}
	p, err := e.PoliciesFor(c).FindStored([]byte(q.Policy))
	if err != nil {
		return nil, err
	}
	options := q.UsageOptions
	if q.Subject != nil && p.IsSecret && e.usesFingerprints() {
		options.Subject = p.StoredName(q.Subject)
	}
	return account.NewExport(e.Store, p, q.Limit, &options, e.Now(), e.UsageKeep)
}

// usageOfStripe goes no further than the end of the cursor's stripe.
func (e *Engine) usageOfStripe(c *Caller, q UsageQuery) (page UsagePage, err error) {
	export, err := e.newExport(c, &q)
	stripe, place := q.stripe(), q.Cursor.place()
	if err == nil && q.Cursor != 0 && q.Cursor != e.cursorAt(stripe, place) {
		err = ErrStaleCursor
	}
	if err == nil {
		err = e.concealIfAny(c, stripe)
	}
	if err != nil {
		return page, err
	}
	export.MayList = c.User.MayUse
	if q.Subject != nil && !fingerprint.Is(q.Subject) { // the real value has been authorized, whatever its label knows
		export.MayList = access.Anyone.MayUse
	}
	for left := budgetOf(&q); err == nil && place < shards.LastPlace && !left.isSpent(); e.pause(c) {
		before := len(page.Rows)
		page.Rows, place, err = export.Append(page.Rows, stripe, place, q.Count, e.Now())
		left.take(page.Rows[before:])
	}
	page.HasPer = export.HasPer()
	if q.Subject == nil || place < shards.LastPlace {
		page.Next = e.cursorAt(stripe, place)
	}
	return page, err
}
