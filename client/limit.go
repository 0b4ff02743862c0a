package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// Limit is a rule for how much a key may spend. It holds no state, and may be shared.
//
// If it is made from bad numbers, every call that uses it returns the error.
type Limit struct {
	rule algorithms.Rule
	// size and pace are the rule's two numbers, as they are sent.
	size, pace string
	// capacity and perSecond are the same for arithmetic. A window has no perSecond.
	capacity, perSecond float64

	policy   string
	standIns []Limit

	err error
}

// TokenBucket allows bursts of up to capacity, and refills by count in each period.
func TokenBucket(capacity, count float64, period time.Duration) Limit {
	return newBucket(algorithms.Token, capacity, count, period)
}

// LeakyBucket is a queue of up to capacity, which drains by count in each period.
// Callers that hold for [Decision.Wait] leave it evenly spaced.
func LeakyBucket(capacity, count float64, period time.Duration) Limit {
	return newBucket(algorithms.Leaky, capacity, count, period)
}

// SlidingWindow allows about limit in any window, estimated from two counters.
func SlidingWindow(limit int64, window time.Duration) Limit {
	return newWindow(algorithms.SWC, limit, window)
}

// SlidingLog allows exactly limit in any window, by remembering each call.
func SlidingLog(limit int64, window time.Duration) Limit {
	return newWindow(algorithms.Log, limit, window)
}

// FixedWindow allows limit in each window. Windows are aligned to the Unix epoch.
func FixedWindow(limit int64, window time.Duration) Limit {
	return newWindow(algorithms.Fixed, limit, window)
}

// FixedWindowFromFirst is [FixedWindow] with windows that start at their first call.
func FixedWindowFromFirst(limit int64, window time.Duration) Limit {
	l := FixedWindow(limit, window)
	l.rule.FromFirst = true
	return l
}

// Period is the length of a calendar window.
type Period string

// The periods. They start on Monday, the 1st, and the 1st of January.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
	Year  Period = "year"
)

// WeekFrom is a week that starts on another day.
func WeekFrom(day time.Weekday) Period { return Week + ":" + Period(day.String()) }

// MonthFrom is a billing cycle that starts on a day from 1 to 31, or on the last day of a
// month that is too short.
func MonthFrom(day int) Period { return Month + ":" + Period(strconv.Itoa(day)) }

// YearFrom is a year that starts on another date.
func YearFrom(month time.Month, day int) Period {
	return Year + Period(fmt.Sprintf(":%02d-%02d", month, day))
}

// CalendarWindow allows limit in each period, from midnight in the zone, which is
// [time.UTC] or comes from [time.LoadLocation].
func CalendarWindow(limit int64, period Period, zone *time.Location) Limit {
	l := newCount(algorithms.Fixed, limit)
	l.pace = string(period) + "@" + zone.String()
	calendar, err := algorithms.ParseCycle(string(period))
	calendar.Zone = zone
	l.rule.Calendar = calendar
	switch {
	case err != nil:
		l.err = fmt.Errorf("rlserver: invalid period %q: %w", period, err)
	case zone == nil || zone == time.Local:
		l.err = errors.New("rlserver: a calendar window needs time.UTC or a named zone, which means the same to the server")
	}
	return l
}

// Policy is the limits that the server's policy file has under a name. Its keys are
// the policy's subjects.
//
// The client does not know those limits. So [FailLocal] needs stand-ins, and enforces
// its share of all of them. Other fallbacks ignore them.
func Policy(name string, standIns ...Limit) Limit {
	l := Limit{policy: name, standIns: slices.Clone(standIns)}
	if name == "" {
		l.err = errors.New("rlserver: a policy needs a name")
	}
	for _, s := range standIns {
		l.err = cmp.Or(l.err, s.check())
		if l.err == nil && !s.canBeLayered() {
			l.err = errors.New("rlserver: a stand-in cannot be a policy or a leaky bucket")
		}
	}
	return l
}

func newBucket(algorithm algorithms.Algorithm, capacity, count float64, period time.Duration) Limit {
	l := Limit{
		rule: algorithms.Rule{Algorithm: algorithm},
		size: formatNumber(capacity), pace: formatNumber(count) + "/" + formatDuration(period),
		capacity: capacity, perSecond: count / period.Seconds(),
	}
	l.rule.Limit, l.err = parse("capacity", l.size, algorithms.ParseAmount)
	if l.err != nil {
		return l
	}
	l.rule.Rate, l.err = parse("rate", l.pace, func(text []byte) (algorithms.Rate, error) {
		rate, err := algorithms.ParseRate(text)
		if err != nil {
			return rate, err
		}
		return rate, rate.Refills(l.rule.Limit)
	})
	return l
}

func newCount(algorithm algorithms.Algorithm, limit int64) Limit {
	l := Limit{rule: algorithms.Rule{Algorithm: algorithm}, size: strconv.FormatInt(limit, 10), capacity: float64(limit)}
	l.rule.Limit, l.err = parse("limit", l.size, algorithms.ParseWholeAmount)
	return l
}

func newWindow(algorithm algorithms.Algorithm, limit int64, window time.Duration) Limit {
	l := newCount(algorithm, limit)
	l.pace = formatDuration(window)
	if l.err == nil {
		l.rule.Window, l.err = parse("duration", l.pace, algorithms.ParseDuration)
	}
	return l
}

func (l *Limit) check() error {
	if l.err == nil && l.rule.Algorithm == 0 && !l.isPolicy() {
		return errors.New("rlserver: the zero Limit is no limit: make one with a function such as TokenBucket")
	}
	return l.err
}

func (l *Limit) isPolicy() bool { return l.policy != "" }

func (l *Limit) canBeLayered() bool { return !l.isPolicy() && l.rule.Algorithm != algorithms.Leaky }
