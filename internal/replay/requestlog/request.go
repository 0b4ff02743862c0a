package requestlog

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/limiter"
)

var (
	errNoTime      = errors.New("it has no time")
	errNoSubject   = errors.New("it has no subject")
	errLongSubject = errors.New("its subject is longer than 4 KiB")

	// roundedNumber is what a spreadsheet makes of a long one, and of its neighbours too.
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)
	// groupedNumber is 1,200 or 1.200, either of which is a thousand times more in some countries.
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}([.,'\pZ]\d{3})+$`)
)

// request reads the format's current record.
func (c *columns) request(f format, times *timeParser) (r Request, err error) {
	stamp := valueAt(f, c.time)
	if stamp == "" {
		return r, errNoTime
	}
	if c.date != absent {
		stamp = valueAt(f, c.date) + " " + stamp
	}
	r.Time, err = times.parse(stamp)
	if err != nil {
		return r, err
	}
	r.Subject, r.IsAnonymous, err = c.client(f)
	if err != nil {
		return r, err
	}
	method, target, _ := strings.Cut(valueAt(f, c.requestLine), " ")
	target, _, _ = strings.Cut(target, " ")
	r.Method, r.Path = cmp.Or(valueAt(f, c.method), method), cmp.Or(valueAt(f, c.path), target)

	cost := valueAt(f, c.cost)
	if cost != "" {
		r.HasCost = true
		r.Cost, err = parseCost(f, cost)
	}
	return r, err
}

func parseCost(f format, text string) (algorithms.Amount, error) {
	if _, isTable := f.(*table); isTable && groupedNumber.MatchString(text) {
		return algorithms.Amount{}, fmt.Errorf("the cost %s is %w: write thousands with no separator, and a fraction with a point and other than three decimals", quote(text), errAmbiguous)
	}
	cost, err := algorithms.ParseAmount([]byte(text))
	if err != nil {
		err = fmt.Errorf("invalid cost %s: %w", quote(text), err)
	}
	return cost, err
}

// client names who made the request as forward auth does: the subject, or else the address.
func (c *columns) client(f format) (subject string, isAnonymous bool, err error) {
	if c.subject != c.address {
		subject = valueAt(f, c.subject)
	}
	if subject == "" {
		isAnonymous = true
		subject = valueAt(f, c.address)
		if addr, ok := parseAddress(subject); ok {
			subject = access.SubjectOf(addr)
		}
	}
	switch {
	case subject == "":
		err = errNoSubject
	case len(subject) > limiter.MaxKeySize:
		err = errLongSubject
	case strings.Contains(subject, "E+") && roundedNumber.MatchString(subject):
		err = fmt.Errorf("the subject %s is %w: a spreadsheet has rounded it, so export that column as text", quote(subject), errAmbiguous)
	}
	return subject, isAnonymous, err
}

// valueAt returns "" for each of the ways in which logs write that there is nothing.
func valueAt(f format, c column) string {
	if c == absent {
		return ""
	}
	switch value := strings.TrimSpace(f.value(c)); value {
	case "-", "null", "NULL", `\N`, "N/A", "#N/A":
		return ""
	default:
		return value
	}
}

// parseAddress takes the last of a list of hops, which is the only one that the client
// cannot have written.
func parseAddress(text string) (netip.Addr, bool) {
	return access.ParseHop(text[strings.LastIndexByte(text, ',')+1:])
}

func isAddress(text string) bool {
	_, ok := parseAddress(text)
	return ok
}
