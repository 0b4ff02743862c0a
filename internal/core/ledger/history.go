package ledger

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rlserver/rlserver/algorithms"
)

// Pages holds a ledger's history, oldest first.
type Pages interface {
	// Page returns nil for one that is absent.
	Page(i int) []byte
	// SetPage deletes the page if it is given nil.
	SetPage(i int, page []byte)
}

// history is the days and periods outside the head. It reads pages from the newest back, and only as far
// as it needs, so that what a call costs does not grow with the ledger's age.
type history struct {
	pages     Pages
	pageCount int
	// longestShown is the furthest that any period's shownUntil is from its end.
	longestShown algorithms.Micros

	// unread counts the oldest pages, in which nothing ends after unreadUpTo.
	unread     int
	unreadUpTo algorithms.Micros
	// days and periods are in order. No two of either overlap, and each day is in a period.
	days    []day
	periods []period
	// isTouched says that those may differ from the pages.
	isTouched bool
	err       error
	page      page
}

const beginning, forever algorithms.Micros = math.MinInt64, math.MaxInt64

func (h *history) reset(pages Pages, pageCount int) {
	h.pages, h.pageCount, h.unread, h.unreadUpTo, h.longestShown = pages, pageCount, pageCount, forever, 0
	h.days, h.periods, h.isTouched, h.err = h.days[:0], h.periods[:0], false, nil
}

// loadBack reads all that ends at or after a time.
func (h *history) loadBack(t algorithms.Micros) {
	h.isTouched = true
	for h.unread > 0 && h.unreadUpTo >= t {
		h.unread--
		h.err = cmp.Or(h.err, h.page.decode(h.pages.Page(h.unread)))
		h.days = slices.Insert(h.days, 0, h.page.days...)
		h.periods = slices.Insert(h.periods, 0, h.page.periods...)
		h.unreadUpTo = min(h.unreadUpTo, h.page.firstEnd())
	}
}

func (h *history) loadAll() { h.loadBack(beginning) }

// firstEnd reads only the oldest page.
func (h *history) firstEnd() (end algorithms.Micros, ok bool) {
	oldest := &page{days: h.days, periods: h.periods}
	if h.unread > 0 {
		oldest = &h.page
		h.err = cmp.Or(h.err, oldest.decode(h.pages.Page(0)))
	}
	if len(oldest.periods) > 0 {
		return oldest.periods[0].End, true
	}
	return oldest.firstEnd(), len(oldest.days) > 0
}

// dayAfter returns the index of the first day that ends after a time.
func (h *history) dayAfter(t algorithms.Micros) int {
	h.loadBack(t)
	return sort.Search(len(h.days), func(i int) bool { return h.days[i].End > t })
}

// periodAfter returns the index of the first period that ends after a time.
func (h *history) periodAfter(t algorithms.Micros) int {
	h.loadBack(t)
	return sort.Search(len(h.periods), func(i int) bool { return h.periods[i].End > t })
}

// daysOf returns the days that a span takes.
func (h *history) daysOf(s Span) []day {
	if s.Start >= s.End {
		return nil
	}
	first := h.dayAfter(s.Start)
	return h.days[first:h.dayAfter(s.End)]
}

func (h *history) sum(s Span) (billed int64, u use) {
	for _, d := range h.daysOf(s) {
		billed += d.billed
		u.add(d.use)
	}
	return billed, u
}

// dayAt returns nil if no day with use holds the time.
func (h *history) dayAt(t algorithms.Micros) *day {
	if i := h.dayAfter(t); i < len(h.days) && h.days[i].holds(t) {
		return &h.days[i]
	}
	return nil
}

// takeDay takes out the day that holds a time, or else makes one of what is free of a span.
func (h *history) takeDay(t algorithms.Micros, s Span) day {
	h.loadBack(s.Start)
	i := h.dayAfter(t)
	if i < len(h.days) && h.days[i].holds(t) {
		found := h.days[i]
		h.days = slices.Delete(h.days, i, i+1)
		return found
	}
	if i < len(h.days) {
		s.End = min(s.End, h.days[i].Start)
	}
	if i > 0 {
		s.Start = max(s.Start, h.days[i-1].End)
	}
	return day{Span: s}
}

// putDay keeps only one with use.
func (h *history) putDay(d day) {
	if !d.isEmpty() {
		i := h.dayAfter(d.End)
		h.days = slices.Insert(h.days, i, d)
	}
}

func (h *history) putPeriod(p period) {
	i := h.periodAfter(p.End)
	h.periods = slices.Insert(h.periods, i, p)
	h.showUntil(&h.periods[i], p.shownUntil)
}

func (h *history) showUntil(p *period, t algorithms.Micros) {
	p.shownUntil = max(p.shownUntil, t)
	h.longestShown = max(h.longestShown, p.shownUntil-p.End)
}

// dropUpTo drops the periods that ended by a time, and their days.
func (h *history) dropUpTo(end algorithms.Micros) {
	h.loadAll()
	if n := h.periodAfter(end); n > 0 {
		h.days = slices.Delete(h.days, 0, h.dayAfter(h.periods[n-1].End))
		h.periods = slices.Delete(h.periods, 0, n)
	}
}

// save writes the pages that have changed.
func (h *history) save() {
	if !h.isTouched {
		return
	}
	count := h.unread
	for rest := (page{days: h.days, periods: h.periods}); !rest.isEmpty(); count++ {
		h.page.encoded = rest.takeEncoded(h.page.encoded[:0])
		if !bytes.Equal(h.pages.Page(count), h.page.encoded) {
			h.pages.SetPage(count, h.page.encoded)
		}
	}
	h.deletePagesFrom(count)
}

// deletePagesFrom goes on past the count, since a restore may have put back a head that had fewer.
func (h *history) deletePagesFrom(first int) {
	for i := first; i < h.pageCount || h.pages.Page(i) != nil; i++ {
		h.pages.SetPage(i, nil)
	}
	h.pageCount = first
}
