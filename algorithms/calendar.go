package algorithms

import "time"

// Period is the length of a calendar window.
type Period uint8

// The periods. A week starts on Monday.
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
	Zone   *time.Location
}

// windowAt returns the bounds of the window that holds now.
func (c Calendar) windowAt(now Micros) (start, end Micros) {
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

// firstDate returns the first date, at midnight UTC, of the period so many
// periods after the one that holds local.
func (c Calendar) firstDate(local time.Time, ahead int) time.Time {
	year, month, day := local.Date()
	switch c.Period {
	case Daily:
		day += ahead
	case Weekly:
		day += 7*ahead - (int(local.Weekday())+6)%7
	case Monthly:
		month, day = month+time.Month(ahead), 1
	case Yearly:
		year, month, day = year+ahead, time.January, 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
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
