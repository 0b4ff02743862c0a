package requestlog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
)

// timeUnit is the number of digits that Unix time has in a unit, from 2001 to 2286.
type timeUnit int

const (
	seconds      timeUnit = 10
	milliseconds timeUnit = 13
	microseconds timeUnit = 16
	nanoseconds  timeUnit = 19
)

var timeUnits = map[string]timeUnit{"s": seconds, "ms": milliseconds, "us": microseconds, "ns": nanoseconds}

// isUnixTime reports whether text looks like one number, and so not like a date.
func isUnixTime(text string) bool {
	return strings.Trim(text, "0123456789.,eE+") == "" && strings.Count(text, ".")+strings.Count(text, ",") <= 1
}

// parseUnixTime works on the digits, since a float would lose the last of them.
func parseUnixTime(text string, unit timeUnit) (algorithms.Micros, error) {
	number, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(strings.Replace(number, ",", ".", 1), ".")
	shift, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 8)
	digits, length := whole+fraction, len(whole)+int(shift)
	switch size := timeUnit(length); {
	case err != nil || whole == "":
		return 0, fmt.Errorf("invalid time %s", quote(text))
	case strings.Contains(text, "E") && len(digits) < min(length, int(seconds)): // programs write e
		return 0, roundingError("time", text)
	case unit != 0:
	case size == seconds || size == milliseconds || size == microseconds || size == nanoseconds:
		unit = size
	default:
		return 0, fmt.Errorf("%s is no recent Unix time: if it is a spreadsheet's count of days, export it as a date; "+
			"if it counts from some other start, give its unit with --time-format s, ms, us or ns", quote(text))
	}
	length += int(microseconds - unit)
	digits += strings.Repeat("0", max(0, length-len(digits)))
	micros, err := strconv.ParseInt("0"+digits[:max(0, length)], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("invalid time %s", quote(text))
	}
	return algorithms.Micros(micros), nil
}
