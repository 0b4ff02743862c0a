package grammar

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"sync/atomic"
	"time"
	_ "time/tzdata" // so that zones work on a machine that has none

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

// maxCachedZones is well above the number of zones. It matters where the file
// system ignores letter case, and so finds a zone under many names.
const maxCachedZones = 2048

var (
	errCalendar      = errors.New("expected a duration such as 60, 500ms or 1h, or for FIXED day, week, month or year, followed by @Zone unless UTC")
	errCalendarFixed = errors.New("only FIXED takes a calendar window; here, write a duration such as 1d or 30d")
	errCalendarOrder = errors.New("the first day comes before the zone, as in month:15@Europe/Berlin")
)

// parseCalendar reads a window such as day or month:15@Europe/Berlin.
func parseCalendar(text []byte, algorithm algorithms.Algorithm) (algorithms.Calendar, error) {
	cycle, zoneName, hasZone := bytes.Cut(text, []byte{'@'})
	c, err := algorithms.ParseCycle(string(cycle))
	switch {
	case errors.Is(err, algorithms.ErrPeriod):
		err = errCalendar
	case algorithm != algorithms.Fixed:
		err = errCalendarFixed
	case err != nil, !hasZone, usertext.Is(zoneName, "UTC"):
	case zoneAndDay.Match(zoneName):
		err = errCalendarOrder
	default:
		c.Zone, err = loadZone(zoneName)
	}
	return c, err
}

var (
	// utcOffset is such as +05:30, UTC+5 or GMT-0800, with any dash for its minus.
	utcOffset  = regexp.MustCompile(`^\(?(?i:UTC?|GMT|Z)?[ +−\p{Pd}]*\d`)
	zoneAndDay = regexp.MustCompile(`^([A-Za-z_/-]+|Etc/GMT[+-]\d+):\w+$`)
)

// zones is replaced, never changed, so that reading it takes no lock.
var zones atomic.Pointer[map[string]*time.Location]

func init() { zones.Store(&map[string]*time.Location{}) }

// zoneName keeps out what time.LoadLocation would also take, but that means
// something else on each machine: paths, "localtime" and "posixrules".
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,31}(/[A-Z][\w+-]{0,31}){0,2}$`)

func loadZone(name []byte) (*time.Location, error) {
	cached := zones.Load()
	if zone, ok := (*cached)[string(name)]; ok {
		return zone, nil
	}
	if zoneName.Match(name) {
		if zone, err := time.LoadLocation(string(name)); err == nil && zone != time.Local {
			if len(*cached) < maxCachedZones {
				grown := maps.Clone(*cached)
				grown[string(name)] = zone
				zones.CompareAndSwap(cached, &grown) // if it loses, the next call loads again
			}
			return zone, nil
		}
	}
	if utcOffset.Match(name) {
		return nil, fmt.Errorf("unknown time zone %s: expected an IANA name, such as Asia/Kolkata, and not an offset from UTC",
			usertext.Quote(name))
	}
	return nil, fmt.Errorf("unknown time zone %s: expected an IANA name in its own letter case, such as Europe/Berlin", usertext.Quote(name))
}
