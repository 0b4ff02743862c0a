package ledger

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// Format 2 has a meter in place of a ledger: a total for the open period and for each closed one, and no days.

// readMeter books each total on one day of its period: that of the last charge, or else the last.
func (l *Ledger) readMeter(in *codec.Reader, calendar algorithms.Calendar) {
	daily := algorithms.Calendar{Period: algorithms.Daily, Zone: calendar.Zone}
	readTime := func() algorithms.Micros { return algorithms.Micros(in.Number()) * algorithms.Second }
	for in.More() {
		var p period
		p.Start = readTime()
		p.End = p.Start + readTime()
		p.shownUntil = p.Start + readTime()
		used := in.Number()
		p.limit = in.Number()
		p.allowance = p.limit
		if used <= 0 || in.Err() != nil {
			continue
		}
		at := min(max(l.changedAt, p.Start), p.End-1)
		l.history.putDay(day{windowAt(daily, at).within(p.Span), used, use{charged: used}})
		l.history.putPeriod(p)
	}
	if periods := l.history.periods; len(periods) > 0 {
		l.liveSince = max(periods[0].Start, algorithms.Second)
	}
}

// UseFormat says whether a cluster may still have nodes that read only meters. It comes after Load. A ledger
// that has days stays one, since it was written once all nodes could read it.
func (l *Ledger) UseFormat(needsMeter bool) { l.isFormat2 = needsMeter && (l.isFormat2 || l.isNew) }

// appendMeter is only for such a cluster. It also returns the meter's time, which lies in its open period.
func (l *Ledger) appendMeter(buf []byte) ([]byte, algorithms.Micros) {
	const maxClosed = 64
	h, open := &l.history, l.period
	l.fileHead()
	closed := h.periods
	if n := len(closed); n > 0 && closed[n-1].End >= open.End {
		open, closed = closed[n-1], closed[:n-1]
	}
	for _, p := range append([]period{open}, closed[max(0, len(closed)-maxClosed):]...) {
		for _, t := range [...]algorithms.Micros{p.Start, p.End - p.Start, p.shownUntil - p.Start} {
			buf = codec.AppendNumber(buf, t/algorithms.Second)
		}
		used, _ := h.sum(p.Span)
		buf = codec.AppendNumber(codec.AppendNumber(buf, used), p.limit)
	}
	return buf, min(max(l.changedAt, open.Start), open.End-1)
}
