package rules

import (
	"errors"
	"slices"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/rlserver/rlserver/algorithms"
)

const day = 24 * 60 * 60

// maxWindow is the limiter's own bound.
const maxWindow = 3650 * day

// unitSeconds are that service's: its months and years are not the calendar's.
var unitSeconds = [...]int64{
	rls.RateLimitResponse_RateLimit_SECOND: 1,
	rls.RateLimitResponse_RateLimit_MINUTE: 60,
	rls.RateLimitResponse_RateLimit_HOUR:   60 * 60,
	rls.RateLimitResponse_RateLimit_DAY:    day,
	rls.RateLimitResponse_RateLimit_WEEK:   7 * day,
	rls.RateLimitResponse_RateLimit_MONTH:  30 * day,
	rls.RateLimitResponse_RateLimit_YEAR:   365 * day,
}

var (
	errUnit       = errors.New("the unit must be second, minute, hour, day, week, month or year")
	errMultiplier = errors.New("unit_multiplier must be at least 1, and make a window of at most 10 years")
)

// Seconds returns the length of a limit's window.
func Seconds(limit *rls.RateLimitResponse_RateLimit) int64 {
	if limit.UnitMultiplier == nil {
		return unitSeconds[limit.Unit]
	}
	return unitSeconds[limit.Unit] * int64(limit.UnitMultiplier.Value)
}

var periodUnits = [...]rls.RateLimitResponse_RateLimit_Unit{
	algorithms.Daily:   rls.RateLimitResponse_RateLimit_DAY,
	algorithms.Weekly:  rls.RateLimitResponse_RateLimit_WEEK,
	algorithms.Monthly: rls.RateLimitResponse_RateLimit_MONTH,
	algorithms.Yearly:  rls.RateLimitResponse_RateLimit_YEAR,
}

// UnitOf returns UNKNOWN unless a policy's rule has a window of exactly one unit. With a
// multiplier, older Envoys would tell clients of the wrong window.
func UnitOf(rule *algorithms.Rule) rls.RateLimitResponse_RateLimit_Unit {
	if rule.Calendar.Period != 0 {
		return periodUnits[rule.Calendar.Period]
	}
	isWindow := func(seconds int64) bool { return algorithms.Micros(seconds)*algorithms.Second == rule.Window }
	return rls.RateLimitResponse_RateLimit_Unit(max(0, slices.IndexFunc(unitSeconds[:], isWindow)))
}

func checkWindow(limit *rls.RateLimitResponse_RateLimit) error {
	if limit.Unit < 1 || int(limit.Unit) >= len(unitSeconds) {
		return errUnit
	}
	if seconds := Seconds(limit); seconds < 1 || seconds > maxWindow {
		return errMultiplier
	}
	return nil
}

// CalendarOf returns the one among some that is for a limit's window of one unit.
func CalendarOf(limit *rls.RateLimitResponse_RateLimit, calendars []algorithms.Calendar) (algorithms.Calendar, bool) {
	for _, c := range calendars {
		if periodUnits[c.Period] == limit.Unit && limit.UnitMultiplier.GetValue() <= 1 {
			return c, true
		}
	}
	return algorithms.Calendar{}, false
}
