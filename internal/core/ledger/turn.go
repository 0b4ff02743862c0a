package ledger

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// Change is another calendar that will take over, as after a trial. The open period ends with the first of its
// windows at the latest, so that a subject is billed in time though it makes no more calls. The zero value is none.
type Change struct {
	calendar  algorithms.Calendar
	periodEnd algorithms.Micros
}

// Consider takes a calendar that applies from a time, if that ends the period sooner.
func (c *Change) Consider(calendar algorithms.Calendar, from algorithms.Micros) {
	if end := windowAt(calendar, from-1).End; c.periodEnd == 0 || end < c.periodEnd {
		*c = Change{calendar, end}
	}
}

// periodAt returns the bounds that the quota gives the period which holds a time, in a window.
func (q *Quota) periodAt(t algorithms.Micros, window Span) Span {
	if t < q.Next.periodEnd {
		window.End = min(window.End, q.Next.periodEnd)
	}
	return window
}

func (q *Quota) windowAfter(end algorithms.Micros) Span {
	if end == q.Next.periodEnd {
		return windowAt(q.Next.calendar, end)
	}
	return windowAt(q.Calendar, end)
}

// turnToNow makes the call's day the head. Unless the call has AT, the open period then follows the rule.
func (l *Ledger) turnToNow() { l.turn(l.now, !l.isReplay) }

// turnTo makes the day that holds a time the head, and moves no period's bounds.
func (l *Ledger) turnTo(t algorithms.Micros) { l.turn(t, false) }

func (l *Ledger) turn(t algorithms.Micros, realigns bool) {
	window := windowAt(l.quota.Calendar, t)
	bounds := l.quota.periodAt(t, window)
	isAligned := l.period.Start >= bounds.Start && l.period.End == bounds.End
	keepsPeriod := l.period.holds(t) && (isAligned || !realigns)
	if keepsPeriod && l.day.holds(t) && l.window == window {
		return
	}

	h := &l.history
	h.putDay(l.day)
	if !keepsPeriod {
		l.filePeriod(l.period)
		l.period = l.takePeriod(t, bounds, realigns)
		l.periodBilled, _ = h.sum(l.period.Span)
	}
	if d := h.dayAt(t); d != nil && d.End > window.End { // it began in another zone
		window = windowAt(l.quota.Calendar, d.End-1)
	}
	if l.window != window {
		l.window = window
		_, l.windowUse = h.sum(window)
	}
	daily := algorithms.Calendar{Period: algorithms.Daily, Zone: l.quota.Calendar.Zone}
	l.day = h.takeDay(t, windowAt(daily, t).within(l.period.Span))
}

// takePeriod takes from the history the period that holds a time, or else makes one of what is free of the window.
func (l *Ledger) takePeriod(t algorithms.Micros, window Span, realigns bool) period {
	h := &l.history
	h.loadBack(window.Start)
	if i := h.periodAfter(t); i < len(h.periods) && h.periods[i].holds(t) {
		found := h.periods[i]
		h.periods = slices.Delete(h.periods, i, i+1)
		if !realigns {
			return found
		}
		l.closeOutside(found, t, window)
	}

	made, next := period{Span: window, limit: l.quota.Allowance, allowance: l.quota.Allowance}, h.periodAfter(t)
	if next < len(h.periods) {
		made.End = min(made.End, h.periods[next].Start)
	}
	made.shownUntil = l.quota.windowAfter(made.End).End
	if next > 0 && h.periods[next-1].End >= made.Start {
		previous := &h.periods[next-1]
		made.Start = previous.End
		if realigns {
			h.showUntil(previous, made.End)
		}
	}
	return made
}

// closeOutside makes periods of those parts of an open one that a new window leaves out.
func (l *Ledger) closeOutside(open period, now algorithms.Micros, window Span) {
	if today := l.history.dayAt(now); today != nil {
		today.End = min(today.End, window.End)
		if max(open.Start, today.Start, l.changedAt) < window.Start { // another zone's midnight has passed since its last call
			today.End = window.Start
		}
	}
	before, after := open, open
	before.End, after.Start = window.Start, window.End
	l.filePeriod(before)
	l.filePeriod(after)
}

// filePeriod keeps one that has days, or may yet get one from a settle, so that an export waits for it.
func (l *Ledger) filePeriod(p period) {
	mayBeSettled := p.Start < p.End && p.End <= l.now && l.now < p.End+SettleTime
	if mayBeSettled || len(l.history.daysOf(p.Span)) > 0 {
		l.history.putPeriod(p)
	}
}

// fileHead moves the head to the history, and leaves none.
func (l *Ledger) fileHead() {
	l.history.putDay(l.day)
	l.filePeriod(l.period)
	l.day, l.period, l.periodBilled, l.window, l.windowUse = day{}, period{}, 0, Span{}, use{}
}
