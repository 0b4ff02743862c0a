// Package render writes the report of a replay: for a terminal, a browser or a program.
package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rlserver/rlserver/internal/tools/replay"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

func count(n int64) string { return humanize.Comma(n) }

func countOf(n int64, noun string) string {
	return count(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// share never rounds some to none, or most to all.
func share(part, whole int64) string {
	switch percent := 100 * float64(part) / float64(whole); {
	case part == 0:
		return "0%"
	case part == whole:
		return "100%"
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9:
		return ">99.9%"
	default:
		return fmt.Sprintf("%.1f%%", percent)
	}
}

// length writes a duration as a policy would, in its largest whole unit.
func length(ms int64) string {
	for _, unit := range []struct {
		name string
		ms   int64
	}{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}} {
		if ms > 0 && ms%unit.ms == 0 {
			return fmt.Sprint(ms/unit.ms, unit.name)
		}
	}
	return strconv.FormatFloat(float64(ms)/1000, 'f', -1, 64) + "s"
}

func period(r *replay.Report) string {
	to := r.To.Format(time.DateTime)
	return fmt.Sprintf("%s to %s UTC", r.From.Format(time.DateTime), strings.TrimPrefix(to, r.From.Format(time.DateOnly+" ")))
}

func limitName(l replay.Limit) string {
	var details []string
	if l.Scope != "" {
		details = append(details, l.Scope.String())
	}
	if l.Unit != "" {
		details = append(details, "in "+l.Unit)
	}
	if l.Per != "" {
		details = append(details, "per "+l.Per)
	}
	if details == nil {
		return l.Name
	}
	return fmt.Sprintf("%s (%s)", l.Name, strings.Join(details, ", "))
}

// banning explains the denials that no limit made. It is empty if there was no ban.
func banning(r *replay.Report) string {
	if r.Bans == 0 {
		return ""
	}
	var lengths []string
	for _, ms := range r.BanMs {
		lengths = append(lengths, length(ms))
	}
	if len(lengths) > 1 {
		lengths[len(lengths)-1] += " each time"
	}
	return fmt.Sprintf("A subject that a limit denies is banned for %s. A ban denies all its requests, even those that the limits would allow. The limits' denials started %s, which denied a further %s.",
		strings.Join(lengths, ", then "), countOf(r.Bans, "ban"), countOf(r.DeniedByBan, "request"))
}

// remarks are what the figures leave to be said.
func remarks(r *replay.Report) (sentences []string) {
	if r.Exempt > 0 {
		sentences = append(sentences, fmt.Sprintf("Exempt subjects made %s.", countOf(r.Exempt, "request")))
	}
	return append(sentences, r.Notes...)
}

// omission is lines that the figures leave out, for one reason.
type omission struct {
	Title string
	First []requestlog.Skip
}

func omissions(r *replay.Report) (all []omission) {
	add := func(lines requestlog.Skipped, reason string) {
		if lines.Count > 0 {
			all = append(all, omission{fmt.Sprintf("Left out %s as %s", countOf(lines.Count, "line"), reason), lines.First})
		}
	}
	add(r.Log.Unreadable, "unreadable")
	add(r.Late, "too far out of order")
	return all
}

func algorithmName(o replay.Outcome) string {
	if o.IsInPolicy {
		return o.Algorithm + " (now)"
	}
	return o.Algorithm
}

// longestHold tells the leaky bucket from the token bucket, which admits the same.
func longestHold(c *replay.Comparison) string {
	for _, o := range c.Algorithms {
		if o.LongestHoldMs > 0 {
			return fmt.Sprintf("The %s bucket also holds requests back, for up to %s.", o.Algorithm, length(o.LongestHoldMs))
		}
	}
	return ""
}
