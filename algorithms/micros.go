package algorithms

import "errors"

// Micros is a duration in microseconds, or a time as its distance from the Unix
// epoch. A time.Duration would not reach the year 9999.
type Micros int64

// Common durations.
const (
	Millisecond Micros = 1000
	Second             = 1000 * Millisecond
	Minute             = 60 * Second
	Hour               = 60 * Minute
	Day                = 24 * Hour
)

const (
	maxDuration = 3650 * Day
	maxTime     = 253_402_300_800*Second - 1 // the end of the year 9999
	// longestWait stands for any wait too long to count. In ms, a float64 holds it.
	longestWait Micros = 1 << 62
)

var (
	errDuration = errors.New("expected seconds (60, 0.5) or a number with ms, s, m, h or d, from 1ms to 3650d")
	errDelay    = errors.New("expected seconds (60, 0.5) or a number with ms, s, m, h or d: 0, or from 1ms to 3650d")
	errUnitM    = errors.New("the unit M could mean minutes or months: write m for minutes, or d for days")
	errTime     = errors.New("expected Unix time in milliseconds, from 0 to 253402300799999 (the year 9999)")
)

// ParseDuration reads a duration from 1 ms to 3650 days, to the microsecond:
// seconds, or a number followed by ms, s, m, h or d.
func ParseDuration(text []byte) (Micros, error) {
	d, err := ParseDelay(text)
	if errors.Is(err, errDelay) || err == nil && d == 0 {
		return 0, errDuration
	}
	return d, err
}

// ParseDelay is ParseDuration for a duration that may also be 0.
func ParseDelay(text []byte) (Micros, error) {
	count, suffix, ok := scanDecimal(text)
	if !ok {
		return 0, errDelay
	}
	unit, err := parseUnit(suffix)
	if err != nil {
		return 0, err
	}
	d, ok := duration(count, unit)
	if !ok && !count.digits.isZero() {
		return 0, errDelay
	}
	return d, nil
}

// ParseTime reads a Unix time in milliseconds, up to the year 9999.
func ParseTime(text []byte) (Micros, error) {
	ms, ok := parseDecimal(text)
	micros := ms.scaled(3)
	if !ok || wide(uint64(maxTime)).less(micros) {
		return 0, errTime
	}
	return Micros(micros.lo), nil
}

func parseUnit(text []byte) (Micros, error) {
	switch string(text) {
	case "ms", "MS", "Ms", "mS":
		return Millisecond, nil
	case "", "s", "S":
		return Second, nil
	case "m":
		return Minute, nil
	case "M":
		return 0, errUnitM
	case "h", "H":
		return Hour, nil
	case "d", "D":
		return Day, nil
	}
	return 0, errDelay
}

// duration returns count × unit, if that is from 1 ms to maxDuration.
func duration(count decimal, unit Micros) (Micros, bool) {
	micros := count.digits.times(uint64(unit))
	if count.exponent != 0 {
		const places = 18 // enough to tell microseconds in a count of days
		micros = decimal{count.scaled(places).times(uint64(unit)), -places}.scaled(0)
	}
	if micros.less(wide(uint64(Millisecond))) || wide(uint64(maxDuration)).less(micros) {
		return 0, false
	}
	return Micros(micros.lo), true
}

// CeilMs returns a duration that is not negative in whole ms, rounded up.
func (m Micros) CeilMs() int64 { return int64(uint64(m+Millisecond-1) / uint64(Millisecond)) }
