package limiter_test

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// drawnLimit is a random limit, both as it is typed and as a model.
type drawnLimit struct {
	*modelKey
	numbers   string // "a b"
	fromFirst string
	pace      int64 // µs in which something happens to it
}

func (l drawnLimit) isBucket() bool { return l.algorithm == "TOKEN" || l.algorithm == "LEAKY" }

func (l drawnLimit) words(cost *big.Rat) string {
	return l.numbers + " " + cost.FloatString(3) + l.fromFirst
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func between(t *rapid.T, label string, low, high int64) int64 {
	return rapid.Int64Range(low, high).Draw(t, label)
}

func drawDuration(t *rapid.T) (text string, micros int64) {
	unit := pick(t, "unit", "ms", "s", "", "m", "h", "d")
	size := map[string]int64{"ms": 1e3, "s": 1e6, "": 1e6, "m": 60e6, "h": 3600e6, "d": 86400e6}[unit]
	n := between(t, "units", 1, 90)
	return fmt.Sprint(n, unit), n * size
}

func drawLimit(t *rapid.T, algorithms ...string) drawnLimit {
	l := drawnLimit{modelKey: &modelKey{algorithm: pick(t, "algorithm", algorithms...)}}
	l.limit = whole(between(t, "limit", 0, pick[int64](t, "scale", 4, 12, 1000, 1e15)))
	if l.isBucket() {
		l.drawBucket(t)
	} else {
		l.drawWindow(t)
	}
	return l
}

func (l *drawnLimit) drawBucket(t *rapid.T) {
	spanText, span := drawDuration(t)
	count := whole(between(t, "count", 1, 1000))
	if atMost(l.limit, whole(1000)) {
		l.limit = plus(l.limit, big.NewRat(pick[int64](t, "thousandths", 0, 0, 1, 300, 999), 1000))
	} else {
		// Keep under 1e15 a second, and well inside 100 years to refill.
		count = mul(count, whole(floor(l.limit).Int64()/1e6+1))
		spanText, span = "m", 60e6
	}
	rateText := count.FloatString(0) + "/" + spanText
	if atMost(count, whole(1000)) && rapid.Bool().Draw(t, "decimal rate") {
		count, span = mul(count, big.NewRat(1, 100)), 1e6
		rateText = count.FloatString(2)
	}
	perMicro := mul(count, big.NewRat(1, span))
	refill := floor(new(big.Rat).Quo(plus(l.limit, whole(1)), perMicro))
	if refill.Cmp(big.NewInt(5*365*86400e6)) > 0 {
		t.Skip("too slow to refill")
	}
	l.meter = &bucketMeter{capacity: l.limit, perMicro: perMicro, level: whole(0)}
	l.numbers, l.pace = l.limit.FloatString(3)+" "+rateText, refill.Int64()+1
}

func (l *drawnLimit) drawWindow(t *rapid.T) {
	window, length := drawDuration(t)
	aligned := fixedMeter{alignedWindows(length), tallies{}}
	switch {
	case l.algorithm == "SWC":
		l.meter = &counterMeter{aligned, length}
	case l.algorithm == "LOG":
		l.meter = &logMeter{length: length}
	case rapid.Bool().Draw(t, "calendar"):
		period := pick(t, "period", "day", "week", "month", "year")
		name := pick(t, "zone", "UTC", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "Pacific/Kiritimati")
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		l.meter = &fixedMeter{calendarWindows(period, zone), tallies{}}
		window, length = period+"@"+name, map[string]int64{"day": 1, "week": 7, "month": 30, "year": 365}[period]*86400e6
		if period != "day" && rapid.Bool().Draw(t, "cycle") {
			start, isFirst := drawCycleStart(t, period)
			l.meter, window = &fixedMeter{cycleWindows(isFirst, zone), tallies{}}, period+":"+start+"@"+name
		}
	case rapid.Bool().Draw(t, "from first"):
		l.meter, l.fromFirst = &fromFirstMeter{length: length, count: whole(0)}, " FROMFIRST"
	default:
		l.meter = &aligned
	}
	l.numbers, l.pace = l.limit.FloatString(0)+" "+window, length
}

func drawCycleStart(t *rapid.T, period string) (text string, isFirst func(date time.Time) bool) {
	const leapYear = 2028
	first := time.Date(leapYear, time.January, pick(t, "day of the year", 29, 30, 31, 60, 366, int(between(t, "any day", 1, 366))), 0, 0, 0, 0, time.UTC)
	switch period {
	case "week":
		return first.Format("Mon"), func(date time.Time) bool { return date.Weekday() == first.Weekday() }
	case "month":
		return first.Format("2"), func(date time.Time) bool { return isDayOrLast(date, first.Day()) }
	}
	return first.Format("01-02"), func(date time.Time) bool { return date.Month() == first.Month() && isDayOrLast(date, first.Day()) }
}

func (l drawnLimit) drawCost(t *rapid.T, mode string) *big.Rat {
	limit := floor(l.limit).Int64()
	cost := between(t, "cost", 0, min(1e15, pick(t, "cost scale", 1, 2, limit/3, limit+1)))
	if mode == "UPTO" {
		return whole(max(1, cost))
	}
	if l.isBucket() && cost < 1000 {
		return plus(whole(cost), big.NewRat(pick[int64](t, "cost thousandths", 0, 0, 0, 100, 333), 1000))
	}
	return whole(cost)
}

// drawSpan returns whole ms, as µs, on the scale of the limit's pace.
func (l drawnLimit) drawSpan(t *rapid.T, label string) int64 {
	ms := l.pace/1000 + 1
	return 1000 * between(t, label, 0, pick(t, label+" scale", 0, 2, ms/8, ms/2, ms, 2*ms))
}

func (l drawnLimit) drawCall(t *rapid.T, modes ...string) modelCall {
	call := modelCall{mode: pick(t, "mode", modes...)}
	if call.mode == "MAXWAIT" && !l.isBucket() {
		call.mode = ""
	}
	call.cost = l.drawCost(t, call.mode)
	call.span = min(l.drawSpan(t, "span"), 3650*86400e6)
	call.peek = (call.mode == "" || call.mode == "MAXWAIT") && between(t, "peek", 0, 5) == 5
	return call
}

func (c modelCall) options() string {
	words := []string{c.mode}
	if c.mode == "MAXWAIT" || c.mode == "REFUND" {
		words = append(words, fmt.Sprint(c.span/1000, "ms"))
	}
	if c.peek {
		words = append(words, "PEEK")
	}
	return strings.Join(words, " ")
}
