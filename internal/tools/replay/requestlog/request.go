package requestlog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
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
func (c *columns) request(f *format, times *timeParser) (r Request, err error) {
	if kind := c.kind.read(f); c.kind.exists() && (kind == "" || !strings.HasPrefix(kind, f.requestPrefix)) {
		return r, errNoRequest
	}
	stamp := c.time.read(f)
	if stamp == "" {
		return r, errNoTime
	}
	if c.date.exists() && isTimeOfDay(stamp) {
		stamp = c.date.read(f) + " " + stamp
	}
	r.Time, err = times.parse(stamp)
	if err != nil {
		return r, err
	}
	r.Subject, r.IsAnonymous, err = c.subjectOf(f)
	if err != nil {
		return r, err
	}
	method, path := splitRequestLine(c.path.read(f))
	r.Method, r.Path = cmp.Or(c.method.read(f), method), path
	if r.Method == "" {
		r.Method, _ = splitRequestLine(c.requestLine.read(f))
	}
	err = c.readCharges(f, &r)
	return r, err
}

// isTimeOfDay holds for 14:07 and 140709, but not for a time that has its own date.
func isTimeOfDay(stamp string) bool {
	colon := strings.IndexByte(stamp, ':')
	return colon == 1 || colon == 2 || len(stamp) == len("150405")
}

// readCharges reads what only a flag can name the field of.
func (c *columns) readCharges(f *format, r *Request) (err error) {
	for _, unit := range c.units {
		if text := unit.read(f); text != "" {
			amount, err := parseAmount(f, "amount", text)
			if err != nil {
				return err
			}
			r.Units = append(r.Units, grammar.Unit{Name: unit.key, Amount: amount})
		}
	}
	for _, per := range c.pers {
		switch value := per.read(f); {
		case len(value) > grammar.MaxPerSize:
			return fmt.Errorf("its %s is longer than %d bytes", per.key, grammar.MaxPerSize)
		case isRounded(value):
			return roundingError(string(per.key), value)
		case value != "":
			r.Pers = append(r.Pers, grammar.Per{Name: per.key, Value: []byte(value)})
		}
	}
	r.Plan = c.plan.read(f)
	if cost := c.cost.read(f); cost != "" {
		r.HasCost = true
		r.Cost, err = parseAmount(f, "cost", cost)
	}
	return err
}

// splitRequestLine takes "POST /search HTTP/1.1", or any part of that with the path.
func splitRequestLine(text string) (method, path string) {
	method, path, hasSpace := strings.Cut(text, " ")
	if !hasSpace || strings.Contains(method, "/") {
		path, _, _ = strings.Cut(text, " HTTP/")
		return "", path
	}
	path, _, _ = strings.Cut(path, " ")
	return method, path
}

func parseAmount(f *format, what, text string) (algorithms.Amount, error) {
	if _, isTable := f.syntax.(*table); isTable && groupedNumber.MatchString(text) {
		return algorithms.Amount{}, fmt.Errorf("the %s %s is %w: write thousands with no separator, and a fraction with a point and other than three decimals", what, quote(text), errAmbiguous)
	}
	amount, err := algorithms.ParseAmount([]byte(text))
	if err != nil {
		err = fmt.Errorf("invalid %s %s: %w", what, quote(text), err)
	}
	return amount, err
}

// subjectOf names who made the request as forward auth does: the subject, or else the address.
func (c *columns) subjectOf(f *format) (subject string, isAnonymous bool, err error) {
	subject = c.subject.read(f)
	if subject == "" {
		subject, isAnonymous = c.client.find(f), true
	} else if host, ok := c.connections.hostOfConnection(subject); ok {
		subject, isAnonymous = string(access.ClientNamed([]byte(host))), true
	}
	switch {
	case subject == "":
		err = errNoSubject
	case len(subject) > limiter.MaxKeySize:
		err = errLongSubject
	case isRounded(subject):
		err = roundingError("subject", subject)
	}
	return subject, isAnonymous, err
}

func isRounded(text string) bool {
	return strings.Contains(text, "E+") && roundedNumber.MatchString(text)
}

func roundingError(what, text string) error {
	return fmt.Errorf("the %s %s is %w: a spreadsheet has rounded it, so export that column as text", what, quote(text), errAmbiguous)
}
