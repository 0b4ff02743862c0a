// Package limitheaders tells an HTTP client of a decision, in the same way for the server
// and for the Go middleware.
package limitheaders

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
)

// Limit is the one that binds.
type Limit struct {
	Name             string
	Limit, Remaining int64
	// WindowMs is 0 if it has none, or that is not known.
	WindowMs, ResetMs int64
	// RetryMs is 0 unless the call was denied, and can pass later.
	RetryMs int64
}

func seconds(ms int64) int64 { return (ms + 999) / 1000 }

// Name is a header's, as its standard spells it, which is not as http.Header.Set does.
type Name string

// The headers.
const (
	limit      Name = "RateLimit-Limit"
	remaining  Name = "RateLimit-Remaining"
	reset      Name = "RateLimit-Reset"
	policy     Name = "RateLimit-Policy"
	standing   Name = "RateLimit"
	RetryAfter Name = "Retry-After"
)

var names = []Name{limit, remaining, reset, policy, standing, RetryAfter}

// Names returns those of the headers that the limit has.
func (l *Limit) Names() []Name {
	if l.RetryMs > 0 {
		return names
	}
	return names[:len(names)-1]
}

// AppendValue appends that of one of them.
func (l *Limit) AppendValue(buf []byte, name Name) []byte {
	switch name {
	case limit:
		return strconv.AppendInt(buf, l.Limit, 10)
	case remaining:
		return strconv.AppendInt(buf, l.Remaining, 10)
	case reset:
		return strconv.AppendInt(buf, seconds(l.ResetMs), 10)
	case RetryAfter:
		return strconv.AppendInt(buf, seconds(l.RetryMs), 10)
	}
	// The others are the IETF's draft-ietf-httpapi-ratelimit-headers, whose strings are ASCII.
	buf = append(append(append(buf, '"'), url.PathEscape(l.Name)...), '"')
	if name == policy {
		buf = appendParameter(buf, 'q', l.Limit)
		if l.WindowMs > 0 {
			buf = appendParameter(buf, 'w', seconds(l.WindowMs))
		}
		return buf
	}
	// Draft 11 has r and t, and draft 12 calls them a and w. Each ignores the other's. Retry-After must be no earlier.
	until := seconds(cmp.Or(l.RetryMs, l.ResetMs))
	buf = appendParameter(appendParameter(buf, 'r', l.Remaining), 't', until)
	return appendParameter(appendParameter(buf, 'a', l.Remaining), 'w', until)
}

func appendParameter(buf []byte, name byte, n int64) []byte {
	const maxInteger = 999_999_999_999_999
	return strconv.AppendInt(append(buf, ';', name, '='), min(n, maxInteger), 10)
}

// WindowMs returns how long the rule's present window is. For a bucket, that is how long it takes to refill.
func WindowMs(rule *algorithms.Rule, now algorithms.Micros) int64 {
	switch {
	case rule.Algorithm.IsBucket():
		var d algorithms.Decision
		algorithms.Decide(new(algorithms.State), rule, &algorithms.Call{Cost: rule.Limit, Mode: algorithms.Force}, &d)
		return d.ResetMs
	case rule.Algorithm == algorithms.Lease:
		return 0
	case rule.Calendar.Period != 0:
		start, end := rule.Calendar.WindowAt(now)
		return int64((end - start) / algorithms.Millisecond)
	}
	return int64(rule.Window / algorithms.Millisecond)
}
