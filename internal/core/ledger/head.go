package ledger

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// Head is a ledger as it is stored, less its pages. docs/storage.md has the format.
type Head struct {
	// State has the sums that grow with every charge, so that the value seldom changes its size.
	State algorithms.State
	// Value is nil for a ledger that was never stored.
	Value []byte
	// IsFormat2 says that it is a meter of that format, which has no pages.
	IsFormat2 bool
}

// Load replaces the ledger with a stored one. A meter's days are taken to be in the calendar's zone.
func (l *Ledger) Load(head Head, pages Pages, calendar algorithms.Calendar) error {
	l.Plan, l.IsAnonymous, l.draws = l.Plan[:0], false, l.draws[:0]
	l.day, l.period, l.periodBilled, l.window, l.windowUse = day{}, period{}, 0, Span{}, use{}
	l.changedAt, l.resetAt, l.liveSince, l.now = head.State.Time, 0, 0, 0
	l.isNew, l.isFormat2, l.overdraft = head.Value == nil, head.IsFormat2, overdraft{}
	l.history.reset(pages, 0)
	if l.isNew {
		return nil
	}
	in := codec.NewReader(head.Value)
	l.IsAnonymous, l.Plan = in.Flag(), append(l.Plan, in.Text()...)
	if head.IsFormat2 {
		l.readMeter(&in, calendar)
		return in.Err()
	}

	readDay(&in, in.Number(), 0, &l.day)
	l.period = readPeriod(&in, in.Number(), l.day.Span, &period{})
	l.window = readSpan(&in, l.period.Start)
	l.windowUse = use{int64(head.State.Words[0]), in.Number(), in.Number()}
	l.periodBilled = int64(head.State.Words[1])
	l.liveSince, l.resetAt = algorithms.Micros(in.Number())*algorithms.Second, algorithms.Micros(in.Number())
	pagesAndFlag := in.Number()
	l.history.reset(pages, int(pagesAndFlag>>1))
	if pagesAndFlag&1 != 0 {
		l.overdraft = overdraft{in.Number(), algorithms.Micros(in.Number()) * algorithms.Second}
	}
	l.history.longestShown = readLength(&in)
	for in.More() {
		l.draws = append(l.draws, draw{in.Word(), in.Number(), algorithms.Micros(in.Number())})
	}
	return in.Err()
}

// Save writes the pages that have changed, and returns the head, whose value lasts until the ledger's next use.
// After an error it has written nothing.
func (l *Ledger) Save() (Head, error) {
	if l.history.err != nil {
		return Head{}, l.history.err
	}
	head := Head{State: algorithms.State{Time: l.changedAt}, IsFormat2: l.isFormat2}
	buf := codec.AppendText(codec.AppendFlag(l.encoded[:0], l.IsAnonymous), l.Plan)
	if l.isFormat2 {
		buf, head.State.Time = l.appendMeter(buf)
		l.encoded, head.Value = buf, buf
		return head, nil
	}

	l.history.save()
	head.State.Words = [2]uint64{uint64(l.windowUse.charged), uint64(l.periodBilled)}
	buf = appendPeriod(appendDay(buf, &l.day, 0), &l.period, l.day.Span, &period{})
	buf = appendSpan(buf, l.window, l.period.Start)
	for _, n := range [...]int64{l.windowUse.credited, l.windowUse.forgiven, int64(l.liveSince / algorithms.Second), int64(l.resetAt)} {
		buf = codec.AppendNumber(buf, n)
	}
	buf = codec.AppendNumber(buf, int64(l.history.pageCount)<<1|min(l.overdraft.amount, 1))
	if l.overdraft.amount > 0 {
		buf = codec.AppendNumber(codec.AppendNumber(buf, l.overdraft.amount), l.overdraft.windowEnd/algorithms.Second)
	}
	buf = appendLength(buf, l.history.longestShown)
	for _, d := range l.draws {
		buf = codec.AppendNumber(codec.AppendNumber(codec.AppendWord(buf, d.credit), d.amount), d.dayEnd)
	}
	l.encoded, head.Value = buf, buf
	return head, nil
}

// DeletePages comes with the deletion of the head.
func (l *Ledger) DeletePages() {
	l.history.deletePagesFrom(0)
}

// Err returns what was wrong with a page that has been read.
func (l *Ledger) Err() error { return l.history.err }
