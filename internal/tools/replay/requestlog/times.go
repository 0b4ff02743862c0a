package requestlog

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// A time must lie from 1970 up to 2200, well inside what the store can hold.
const endOfTime = 7_258_118_400 * algorithms.Second

// timeParser reads a log's times, and holds them all to one reading.
type timeParser struct {
	unit  timeUnit       // 0 to tell it by a number's size
	order dateOrder      // once it is given or seen
	zone  *time.Location // nil if none is given

	// Most lines are written like the one before, and many in the same second.
	layout   layout
	lastText string
	lastTime algorithms.Micros

	assumedUTC, sawZone bool
}

func newTimeParser(options Options) *timeParser {
	return &timeParser{unit: timeUnits[options.TimeFormat], order: dateOrders[options.TimeFormat], zone: options.Zone}
}

func (p *timeParser) parse(text string) (t algorithms.Micros, err error) {
	if text == p.lastText {
		return p.lastTime, nil
	}
	if isUnixTime(text) && (p.unit != 0 || !isCompactDate(text)) {
		t, err = parseUnixTime(text, p.unit)
	} else {
		t, err = p.parseDate(text)
	}
	if err != nil {
		return 0, err
	} else if t < 0 || t >= endOfTime {
		return 0, fmt.Errorf("the time %s is not between 1970 and 2200", quote(text))
	}
	p.lastText, p.lastTime = text, t
	return t, nil
}

func (p *timeParser) parseDate(text string) (algorithms.Micros, error) {
	// Layouts have T, Z and PM in capitals, and take names in any case.
	date := strings.ToUpper(strings.Trim(text, "[]"))
	zone := cmp.Or(p.zone, time.UTC)
	t, err := time.ParseInLocation(p.layout.text, date, zone)
	if err != nil || p.layout.order != p.order && p.layout.order != anyOrder {
		if err := p.findLayout(text, date); err != nil {
			return 0, err
		}
		t, _ = time.ParseInLocation(p.layout.text, date, zone)
	}
	if p.layout.zone == namedUTC {
		t, _ = time.Parse(p.layout.text, date)
	} else if p.layout.zone == noZone && isRepeated(t) {
		return 0, fmt.Errorf("the time %s came twice in %s, when the clocks went back", quote(text), zone)
	}
	p.sawZone = p.sawZone || p.layout.zone != noZone
	p.assumedUTC = p.assumedUTC || p.layout.zone == noZone && p.zone == nil
	if p.sawZone && p.assumedUTC {
		return 0, fmt.Errorf("the time %s is %w, since only some times name their zone: give that of the others with --zone", quote(text), errAmbiguous)
	}
	return algorithms.Micros(t.UnixMicro()), nil
}

// isRepeated reports whether the zone's clocks show the same as at t an hour before or after.
func isRepeated(t time.Time) bool {
	return t.Add(-time.Hour).Hour() == t.Hour() || t.Add(time.Hour).Hour() == t.Hour()
}

// findLayout also settles the order of day and month, at the first date that shows it.
func (p *timeParser) findLayout(text, date string) error {
	first, t, ok := matchLayout(date, cmp.Or(p.order, dayFirst))
	isSettled := p.order != anyOrder || ok && first.order == anyOrder
	second, other, otherOK := first, t, false
	if !isSettled {
		second, other, otherOK = matchLayout(date, monthFirst)
	}
	switch {
	case !ok && !otherOK:
		return fmt.Errorf("invalid time %s: expected a date and a time of day, such as 2024-05-31T14:07:09Z, or a Unix time", quote(text))
	case isSettled:
		p.layout = first
	case ok && otherOK && !t.Equal(other) || first.hasShortYear || second.hasShortYear:
		return fmt.Errorf("the date in %s is %w: give --time-format dmy if the day is first, or mdy if the month is", quote(text), errAmbiguous)
	case ok && otherOK: // such as 03/03, which shows nothing
		p.layout = first
	case ok:
		p.layout, p.order = first, dayFirst
	default:
		p.layout, p.order = second, monthFirst
	}
	return nil
}
