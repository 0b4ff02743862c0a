package algorithms

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrPeriod reports a word that names no period at all.
var ErrPeriod = errors.New("expected day, week, month or year")

var (
	errDayStart   = errors.New("a day starts at midnight, and takes no first day")
	errWeekStart  = errors.New("expected a weekday after the colon, such as week:sun")
	errMonthStart = errors.New("expected a day from 1 to 31 after the colon, such as month:15")
	errYearStart  = errors.New("expected a month and a day after the colon, such as year:04-01")
)

var periodNames = []string{Daily: "day", Weekly: "week", Monthly: "month", Yearly: "year"}

// ParseCycle reads a period and perhaps its first day, in any letter case: day, week:sun,
// month:15 or year:04-01. The calendar is in UTC.
func ParseCycle(text string) (c Calendar, err error) {
	name, start, hasStart := strings.Cut(strings.ToLower(text), ":")
	period := slices.Index(periodNames, name)
	if period <= 0 {
		return c, ErrPeriod
	}
	c.Period, c.Zone = Period(period), time.UTC
	switch {
	case !hasStart:
	case c.Period == Daily:
		err = errDayStart
	case c.Period == Weekly:
		c.Days, err = parseWeekday(start)
	case c.Period == Monthly:
		c.Days, err = parseDayOfMonth(start)
	default:
		c.Months, c.Days, err = parseDayOfYear(start)
	}
	return c, err
}

// Cycle returns what ParseCycle reads as this calendar, less its zone.
func (c Calendar) Cycle() string {
	name := periodNames[c.Period]
	switch {
	case c.Days == 0 && c.Months == 0:
		return name
	case c.Period == Weekly:
		return name + ":" + strings.ToLower(((time.Monday + time.Weekday(c.Days)) % 7).String()[:3])
	case c.Period == Monthly:
		return fmt.Sprintf("%s:%d", name, c.Days+1)
	default:
		return fmt.Sprintf("%s:%02d-%02d", name, c.Months+1, c.Days+1)
	}
}

func parseWeekday(text string) (afterMonday uint8, err error) {
	for days := range uint8(7) {
		if name := strings.ToLower(((time.Monday + time.Weekday(days)) % 7).String()); text == name || text == name[:3] {
			return days, nil
		}
	}
	return 0, errWeekStart
}

func parseDayOfMonth(text string) (afterFirst uint8, err error) {
	day, err := strconv.ParseUint(text, 10, 8)
	if err != nil || day < 1 || day > 31 {
		return 0, errMonthStart
	}
	return uint8(day - 1), nil
}

func parseDayOfYear(text string) (months, days uint8, err error) {
	date, err := time.Parse("1-2", text) // in the year 0, which has a 29th of February
	if err != nil {
		return 0, 0, errYearStart
	}
	return uint8(date.Month() - time.January), uint8(date.Day() - 1), nil
}
