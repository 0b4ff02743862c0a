package algorithms

import "time"

// Period is the length of a calendar window.
type Period uint8

// The periods.
const (
	Daily Period = iota + 1
	Weekly
	Monthly
	Yearly
)

// Calendar is a window that follows the date in a time zone, so that days of 23
// and 25 hours come out right.
type Calendar struct {
	Period Period
	// Months and Days put off the start of each window, from the 1st of January, the 1st
	// of the month, or Monday. In a month that is too short, it starts on the last day.
	Months, Days uint8
	Zone         *time.Location
}

// WindowAt returns the bounds of the window that holds now.
func (c Calendar) WindowAt(now Micros) (start, end Micros) {
	local := time.UnixMicro(int64(now)).In(c.Zone)
	for ahead := 0; ; ahead++ {
		start, end = c.firstMoment(c.firstDate(local, ahead)), c.firstMoment(c.firstDate(local, ahead+1))
		// Where clocks go back across midnight, yesterday's date shows again
		// for a while. The new window has begun all the same.
		if now < end {
			return start, end
		}
	}
}

// Windows remembers the last window of each period that was asked for. The zero value is empty.
type Windows [Yearly]struct {
	calendar   Calendar
	start, end Micros
}

func (all *Windows) at(c Calendar, now Micros) (start, end Micros) {
	if all == nil {
		return c.WindowAt(now)
	}
	w := &all[c.Period-Daily]
	if w.calendar != c || now < w.start || now >= w.end {
		w.calendar = c
		w.start, w.end = c.WindowAt(now)
	}
	return w.start, w.end
}

// firstDate returns the first date, at midnight UTC, of the period so many
// periods after the one that holds local.
func (c Calendar) firstDate(local time.Time, ahead int) time.Time {
	year, month, day := local.Date()
	switch c.Period {
	case Weekly:
		const week = 7
		day += week*ahead - (int(local.Weekday()-time.Monday)-int(c.Days)+2*week)%week
	case Monthly:
		if day < c.firstDayIn(year, month) {
			ahead--
		}
		month += time.Month(ahead)
		day = c.firstDayIn(year, month)
	case Yearly:
		first := time.January + time.Month(c.Months)
		if month < first || month == first && day < c.firstDayIn(year, month) {
			ahead--
		}
		year, month, day = year+ahead, first, c.firstDayIn(year+ahead, first)
	default:
		day += ahead
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func (c Calendar) firstDayIn(year int, month time.Month) int {
	const shortestMonth = 28
	if c.Days < shortestMonth {
		return int(c.Days) + 1
	}
	return min(int(c.Days)+1, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

// firstMoment returns when the zone's clocks first show the date or a later
// one. time.Date does not promise that where midnight is skipped or repeated.
func (c Calendar) firstMoment(date time.Time) Micros {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(c.Zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	// No zone is 18 hours from UTC, so these lie on either side of its midnight.
	const margin = 18 * time.Hour
	before, after := offsetAt(date.Add(-margin)), offsetAt(date.Add(margin))
	moment := date.Add(-before)
	if before != after && offsetAt(moment) != before {
		change, _ := moment.In(c.Zone).ZoneBounds()
		moment = date.Add(-after)
		if moment.Before(change) {
			moment = change
		}
	}
	return Micros(moment.UnixMicro())
}
