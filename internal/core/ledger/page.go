package ledger

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// pageSize is where a page ends. A day's first charge writes one, and each costs some 200 bytes to store.
const pageSize = 512

// An entry begins with a number: one of these forms, below the whole days since the last day's end.
// docs/storage.md has the rest.
const (
	usualDay = iota
	otherDay
	dailyPeriod
	otherPeriod

	formBits = 2
)

// The flags of an otherDay.
const (
	hasOwnSpan = 1 << iota
	hasLateRefunds
	isAllCredited
	isPartCredited
	isAllForgiven
	isPartForgiven
)

// page is a run of days and periods, which are stored by their ends. Each is told by how it differs from
// the one before, so that a day takes little more than its amount.
type page struct {
	days    []day
	periods []period
	encoded []byte
}

func (p *page) isEmpty() bool { return len(p.days)+len(p.periods) == 0 }

func (p *page) firstEnd() algorithms.Micros {
	end := forever
	if len(p.days) > 0 {
		end = p.days[0].End
	}
	if len(p.periods) > 0 {
		end = min(end, p.periods[0].End)
	}
	return end
}

// takeEncoded appends as many of the first entries as make a page, and drops those.
func (p *page) takeEncoded(buf []byte) []byte {
	var lastDay Span
	var last period
	for len(buf) < pageSize && !p.isEmpty() {
		if len(p.days) > 0 && p.days[0].End == p.firstEnd() {
			buf = appendDay(buf, &p.days[0], lastDay.End)
			lastDay, p.days = p.days[0].Span, p.days[1:]
		} else {
			buf = appendPeriod(buf, &p.periods[0], lastDay, &last)
			last, p.periods = p.periods[0], p.periods[1:]
		}
	}
	return buf
}

func (p *page) decode(encoded []byte) error {
	p.days, p.periods = p.days[:0], p.periods[:0]
	var lastDay Span
	var last period
	in := codec.NewReader(encoded)
	for in.More() {
		if tag := in.Number(); tag%(1<<formBits) <= otherDay {
			p.days = append(p.days, day{})
			lastDay = readDay(&in, tag, lastDay.End, &p.days[len(p.days)-1])
		} else {
			p.periods = append(p.periods, readPeriod(&in, tag, lastDay, &last))
			last = p.periods[len(p.periods)-1]
		}
	}
	return in.Err()
}

func appendDay(buf []byte, d *day, after algorithms.Micros) []byte {
	gap := d.Start - after
	flags := flagsOf(d.credited, d.charged, isAllCredited, isPartCredited) | flagsOf(d.forgiven, d.charged-d.credited, isAllForgiven, isPartForgiven)
	if d.billed != d.charged {
		flags |= hasLateRefunds
	}
	if gap < 0 || gap%algorithms.Day != 0 || d.End-d.Start != algorithms.Day {
		flags |= hasOwnSpan
	}
	switch {
	case flags == 0:
		buf = codec.AppendNumber(buf, gap/algorithms.Day<<formBits+usualDay)
	case flags&hasOwnSpan == 0:
		buf = append(codec.AppendNumber(buf, gap/algorithms.Day<<formBits+otherDay), flags)
	default:
		buf = appendSpan(append(buf, otherDay, flags), d.Span, after)
	}
	buf = codec.AppendNumber(buf, d.charged)
	if flags&hasLateRefunds != 0 {
		buf = codec.AppendSigned(buf, d.billed-d.charged)
	}
	if flags&isPartCredited != 0 {
		buf = codec.AppendNumber(buf, d.credited)
	}
	if flags&isPartForgiven != 0 {
		buf = codec.AppendNumber(buf, d.forgiven)
	}
	return buf
}

func flagsOf(part, whole int64, isAll, isPart byte) byte {
	switch part {
	case 0:
		return 0
	case whole:
		return isAll
	}
	return isPart
}

func readDay(in *codec.Reader, tag int64, after algorithms.Micros, d *day) Span {
	var flags byte
	if tag%(1<<formBits) == otherDay {
		flags = in.Byte()
	}
	d.Start = after + algorithms.Micros(tag>>formBits)*algorithms.Day
	d.End = d.Start + algorithms.Day
	if flags&hasOwnSpan != 0 {
		d.Span = readSpan(in, after)
	}
	d.charged = in.Number()
	d.billed, d.credited, d.forgiven = d.charged, 0, 0
	if flags&hasLateRefunds != 0 {
		d.billed += in.Signed()
	}
	if flags&isAllCredited != 0 {
		d.credited = d.charged
	} else if flags&isPartCredited != 0 {
		d.credited = in.Number()
	}
	if flags&isAllForgiven != 0 {
		d.forgiven = d.charged - d.credited
	} else if flags&isPartForgiven != 0 {
		d.forgiven = in.Number()
	}
	return d.Span
}

func dailyPeriodOf(d Span, last *period) period {
	return period{d, last.limit, last.allowance, d.End + algorithms.Day}
}

func appendPeriod(buf []byte, p *period, lastDay Span, last *period) []byte {
	if *p == dailyPeriodOf(lastDay, last) {
		return append(buf, dailyPeriod)
	}
	buf = appendSpan(append(buf, otherPeriod), p.Span, lastDay.End)
	buf = codec.AppendSigned(appendLength(buf, p.shownUntil-p.End), p.limit-last.limit)
	return codec.AppendNumber(buf, p.limit-p.allowance)
}

func readPeriod(in *codec.Reader, tag int64, lastDay Span, last *period) (p period) {
	if tag == dailyPeriod {
		return dailyPeriodOf(lastDay, last)
	}
	p.Span = readSpan(in, lastDay.End)
	p.shownUntil = p.End + readLength(in)
	p.limit = last.limit + in.Signed()
	p.allowance = p.limit - in.Number()
	return p
}

func appendSpan(buf []byte, s Span, from algorithms.Micros) []byte {
	return appendLength(appendLength(buf, s.Start-from), s.End-s.Start)
}

func readSpan(in *codec.Reader, from algorithms.Micros) Span {
	start := from + readLength(in)
	return Span{start, start + readLength(in)}
}

// appendLength takes whole seconds, and is shortest for whole days.
func appendLength(buf []byte, length algorithms.Micros) []byte {
	if length%algorithms.Day == 0 {
		return codec.AppendSigned(buf, int64(length/algorithms.Day)<<1)
	}
	return codec.AppendSigned(buf, int64(length/algorithms.Second)<<1|1)
}

func readLength(in *codec.Reader) algorithms.Micros {
	n := algorithms.Micros(in.Signed())
	if n&1 == 0 {
		return n >> 1 * algorithms.Day
	}
	return n >> 1 * algorithms.Second
}
