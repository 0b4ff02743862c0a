package requestlog

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// dateOrder says which number is first in a date such as 01/02/2024.
type dateOrder uint8

const (
	anyOrder dateOrder = iota
	dayFirst
	monthFirst
)

var dateOrders = map[string]dateOrder{"dmy": dayFirst, "mdy": monthFirst}

// zoneStyle is how a layout tells its zone. Names but UTC are left out, since CST is
// three zones and package time would take it for UTC.
type zoneStyle uint8

const (
	noZone zoneStyle = iota
	offsetZone
	namedUTC
)

// layout is one of package time's, and what it leaves open.
type layout struct {
	text         string
	order        dateOrder
	zone         zoneStyle
	hasShortYear bool
}

// A time is a date, a time of day and perhaps a zone, each of which is matched on its own.
// A fraction of a second needs no layout.
//
// A library that guesses layouts will not do. Even when strict, araddon/dateparse and its
// maintained fork, itlightning/dateparse, take CST for UTC and a bare date for midnight.
var (
	timeParts = regexp.MustCompile(`^(.+?[T :])((?:\d\d?:\d\d(?::\d\d)?|\d{6})(?:[.,]\d+)?(?: +[AP]M)?)(.*)$`)

	dateLayouts = [...][]string{
		anyOrder: {
			"2006-01-02T", "20060102T", "2006-1-2 ", "2/Jan/2006:", "2/Jan/2006 ", "2006/1/2 ", "2.1.2006 ", "2.1.2006, ", "2-Jan-2006 ", "2 Jan 2006 ",
			"2 January 2006 ", "Mon, 2 Jan 2006 ", "Jan 2, 2006 ", "Jan 2, 2006, ", "Jan 2, 2006 @ ", "January 2, 2006 ",
		},
		dayFirst:   {"2/1/2006 ", "2/1/2006, ", "2-1-2006 ", "2/1/06 ", "2.1.06 "},
		monthFirst: {"1/2/2006 ", "1/2/2006, ", "1-2-2006 ", "1/2/06 "},
	}
	clockLayouts = []string{"15:04:05", "3:04:05 PM", "15:04", "3:04 PM", "150405"}
	zoneLayouts  = [...][]string{
		noZone:     {""},
		offsetZone: {"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " -0700 MST"},
		namedUTC:   {" UTC", " GMT"},
	}
	// wholeLayouts do not divide in that way.
	wholeLayouts = []string{time.ANSIC, compactDate}
)

// compactDate is all digits, but has more or fewer than any recent Unix time.
const compactDate = "20060102150405"

func isCompactDate(text string) bool {
	return len(text) == len(compactDate) && strings.Trim(text, "0123456789") == ""
}

// matchLayout returns the layout that fits a time whose date is in this order, and the time by it.
func matchLayout(text string, order dateOrder) (l layout, t time.Time, ok bool) {
	l.text, ok = firstFit(wholeLayouts, text)
	if !ok {
		l, ok = matchParts(text, order)
	}
	t, err := time.Parse(l.text, text)
	return l, t, ok && err == nil
}

func matchParts(text string, order dateOrder) (layout, bool) {
	parts := timeParts.FindStringSubmatch(text)
	if parts == nil {
		return layout{}, false
	}
	date, hasDate := firstFit(slices.Concat(dateLayouts[anyOrder], dateLayouts[order]), parts[1])
	if slices.Contains(dateLayouts[anyOrder], date) {
		order = anyOrder
	}
	clock, hasClock := firstFit(clockLayouts, parts[2])
	for style, layouts := range zoneLayouts {
		if zone, ok := firstFit(layouts, parts[3]); ok && hasDate && hasClock {
			return layout{date + clock + zone, order, zoneStyle(style), !strings.Contains(date, "2006")}, true
		}
	}
	return layout{}, false
}

func firstFit(layouts []string, text string) (string, bool) {
	for _, l := range layouts {
		if _, err := time.Parse(l, text); err == nil {
			return l, true
		}
	}
	return "", false
}
