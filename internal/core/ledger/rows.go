package ledger

import (
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
)

// Row is the bill of a period or of a day.
type Row struct {
	Span
	Used, Limit int64
}

// Selection is which periods an export is of.
type Selection uint8

// The selections.
const (
	// Open is the period that holds the present.
	Open Selection = iota
	// Previous is each closed period, until the window after it has closed too.
	Previous
	// InRange is those that overlap a span.
	InRange
)

// Query is what to export.
type Query struct {
	Selection Selection
	Range     Span
	// ByDay asks for the periods' days in their place.
	ByDay bool
	// Now is the server's time. A period that ended by KeptAfter is left out.
	Now, KeptAfter algorithms.Micros
}

// Unbounded is a range that holds all time.
var Unbounded = Span{beginning, forever}

// NotFinalError refuses an export that has a closed total which can still change.
type NotFinalError struct{ Now, FinalAt algorithms.Micros }

// Wait returns how long it is until the export can be had, in whole seconds.
func (e NotFinalError) Wait() time.Duration {
	return time.Duration((e.FinalAt-e.Now+algorithms.Second-1)/algorithms.Second) * time.Second
}

func (e NotFinalError) Error() string {
	return fmt.Sprintf("usage that has just closed can still be settled, and is not final: ask again in %s, at %s",
		e.Wait(), time.UnixMicro(int64(e.FinalAt)).UTC().Format(time.RFC3339))
}

// Kind is for package fault.
func (NotFinalError) Kind() fault.Kind { return fault.NotFinal }

// CheckFinal refuses to give as closed the total of a span that can still change. A graph of the days up to today gives none as closed.
func (q *Query) CheckFinal(s Span) error {
	isGraph := q.ByDay && (q.Selection == Open || q.Selection == InRange && q.Range.End > q.Now)
	if s.End <= q.Now && q.Now < s.End+SettleTime && !isGraph {
		return NotFinalError{q.Now, s.End + SettleTime}
	}
	return nil
}

// CheckCalendar refuses the export if it has a window of the calendar that has only just closed, used or not.
func (q *Query) CheckCalendar(c algorithms.Calendar) error {
	if q.ByDay && q.Selection == InRange {
		c = algorithms.Calendar{Period: algorithms.Daily, Zone: c.Zone}
	}
	if last := windowAt(c, q.Now-SettleTime); q.Selection == Previous || q.Selection == InRange && last.overlaps(q.Range) {
		return q.CheckFinal(last)
	}
	return nil
}

// Rows calls found for each selected period or day whose bill is not 0. If the quota is not nil, it is asked
// for the limit of the open period. The ledger must be loaded again before any other use.
func (l *Ledger) Rows(q *Query, quota func() Quota, found func(Row)) error {
	now := q.Now
	if !l.isLive(now) { // it has only calls with AT, and so a time of its own
		now = max(now, l.day.Start, l.changedAt)
	}
	limitOf := func(p *period) int64 {
		if quota == nil || !p.holds(now) {
			return p.limit
		}
		l.quota, l.now, l.isPast = quota(), now, false
		if !l.window.holds(now) { // the head has been filed
			_, l.windowUse = l.history.sum(windowAt(l.quota.Calendar, now))
		}
		return l.limit()
	}
	if q.Selection == Open && !q.ByDay && l.period.holds(now) { // the usual export, which needs no page
		if l.periodBilled != 0 {
			found(Row{l.period.Span, l.periodBilled, limitOf(&l.period)})
		}
		return nil
	}

	l.now = q.Now
	l.fileHead()
	for _, p := range l.selected(q, now) {
		if err := l.rowsOf(q, p.Span, limitOf(&p), found); err != nil {
			return err
		}
	}
	return l.history.err
}

func (l *Ledger) selected(q *Query, now algorithms.Micros) []period {
	h, from := &l.history, now
	isSelected := func(p *period) bool { return p.holds(now) }
	switch q.Selection {
	case Previous:
		from = now - h.longestShown
		isSelected = func(p *period) bool { return p.End <= now && now < p.shownUntil }
	case InRange:
		from = q.Range.Start
		isSelected = func(p *period) bool { return p.overlaps(q.Range) }
	}
	first := h.periodAfter(max(from, q.KeptAfter))
	l.selection = l.selection[:0]
	for i := first; i < len(h.periods); i++ {
		if isSelected(&h.periods[i]) {
			l.selection = append(l.selection, h.periods[i])
		}
	}
	return l.selection
}

func (l *Ledger) rowsOf(q *Query, s Span, limit int64, found func(Row)) error {
	give := func(s Span, used int64) error {
		if used != 0 {
			found(Row{s, used, limit})
		}
		return q.CheckFinal(s)
	}
	if !q.ByDay {
		used, _ := l.history.sum(s)
		return give(s, used)
	}
	for _, d := range l.history.daysOf(s) {
		if q.Selection == InRange && !d.overlaps(q.Range) {
			continue
		}
		if err := give(d.Span, d.billed); err != nil {
			return err
		}
	}
	return nil
}
