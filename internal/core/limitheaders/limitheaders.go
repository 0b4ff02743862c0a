// Package limitheaders tells an HTTP client of a decision, in the same way for the server
// and for the Go middleware.
package limitheaders

import (
	"cmp"
	"fmt"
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

// Each gives the headers' names and values. A name is as its standard spells it, which
// is not as http.Header.Set does.
func (l Limit) Each(set func(name, value string)) {
	set("RateLimit-Limit", strconv.FormatInt(l.Limit, 10))
	set("RateLimit-Remaining", strconv.FormatInt(l.Remaining, 10))
	set("RateLimit-Reset", strconv.FormatInt(seconds(l.ResetMs), 10))

	// These two are the IETF's draft-ietf-httpapi-ratelimit-headers-11. Its strings are ASCII, its integers
	// have 15 digits at most, and it asks that Retry-After be no earlier than t.
	const maxInteger = 999_999_999_999_999
	name := `"` + url.PathEscape(l.Name) + `"`
	policy := fmt.Sprintf("%s;q=%d", name, min(l.Limit, maxInteger))
	if l.WindowMs > 0 {
		policy += fmt.Sprintf(";w=%d", seconds(l.WindowMs))
	}
	set("RateLimit-Policy", policy)
	set("RateLimit", fmt.Sprintf("%s;r=%d;t=%d", name, min(l.Remaining, maxInteger), seconds(cmp.Or(l.RetryMs, l.ResetMs))))
	if l.RetryMs > 0 {
		set("Retry-After", strconv.FormatInt(seconds(l.RetryMs), 10))
	}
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
