// Package requestlog reads logs of requests as servers write them and people save
// them. Where a log could mean two things, it is refused and not guessed at.
package requestlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/grammar"
)

// maxLeadingBadLines is how many lines may be unreadable before any has been read.
const maxLeadingBadLines = 1000

// Options settle what a log leaves open. The zero value settles nothing.
type Options struct {
	// LogFormat is nginx's log_format or Apache's LogFormat, for a format that is not known.
	LogFormat string
	// The names of fields. All but the cost are otherwise the format's, or found by their usual names.
	Time, Subject, Address, Method, Path, Cost string
	// Units and Pers name the field for each of a policy's units and per values, and Plan that for the plan.
	Units, Pers map[string]string
	Plan        string
	// TimeFormat is a unit of Unix time (s, ms, us or ns) or an order of dates (dmy or mdy).
	TimeFormat string
	// Zone is that of the times which name none. Without it they are in UTC.
	Zone *time.Location
	// TrustedProxies are the hops that may speak for the one before them. Nil leaves open whether there are any.
	TrustedProxies []netip.Prefix
	// AddressHeader is the policy's. A field that logs it has the client's address, unless Address names another.
	AddressHeader string
	// HasSecrets keeps the text of the log's lines out of errors and of the summary.
	HasSecrets bool
}

// Request is one record of a log. Its strings may share memory with the whole line.
type Request struct {
	Line    int64
	Time    algorithms.Micros
	Subject string
	// IsAnonymous says that the subject is only an address.
	IsAnonymous  bool
	Method, Path string
	// Cost counts only if HasCost.
	Cost    algorithms.Amount
	HasCost bool
	// Units and Pers have those that the line fills in.
	Units []grammar.Unit
	Pers  []grammar.Per
	Plan  string
}

// Reader reads requests in the log's order, in constant memory.
type Reader struct {
	options  Options
	lines    *lookahead
	wrappers []string
	format   format
	columns  columns
	times    *timeParser
	signs    signs

	requests, others            int64
	unreadable                  Skipped
	firstUnreadable, firstOther line
}

// NewReader works out from its first lines how a log is written.
func NewReader(log io.Reader, options Options) (r *Reader, err error) {
	r = &Reader{options: options}
	r.lines, r.wrappers, err = openLines(log, options)
	if err != nil {
		return nil, err
	}
	r.format, err = detectFormat(r.lines, options)
	if err != nil {
		return nil, err
	}
	r.columns, err = findColumns(r.format, options)
	if err != nil {
		return nil, r.withExample(err)
	}
	if timeField := r.columns.time.name(r.format.fields()); r.format.isUTC && timeField != "time-local" {
		options.Zone = cmp.Or(options.Zone, time.UTC)
	}
	r.times = newTimeParser(options)
	return r, nil
}

// openLines undoes all that is around a log's lines, and names the wrappers among that.
func openLines(log io.Reader, options Options) (lines *lookahead, wrappers []string, err error) {
	text, err := decode(log)
	if err != nil {
		return nil, nil, err
	}
	records, err := splitText(text)
	if err != nil {
		return nil, nil, err
	}
	if _, ok := records.(*objects); ok {
		wrappers = append(wrappers, "a JSON document")
	}
	lines, names := unwrap(records, options)
	if lines.err != nil && !errors.Is(lines.err, io.EOF) {
		return nil, nil, lines.err
	}
	if names != nil {
		lines, err = asDocument(lines)
	}
	return lines, append(wrappers, names...), err
}

// withExample adds the first record to an error about fields.
func (r *Reader) withExample(err error) error {
	for _, l := range r.lines.sample() {
		if r.format.load(l.text) == nil {
			return fmt.Errorf("%w; %s", err, r.options.show(l))
		}
	}
	return err
}

// Read returns the next request, or io.EOF. It counts unreadable lines and passes over
// them, but a log that has more of them than requests is an error.
func (r *Reader) Read() (Request, error) {
	for r.requests > 0 || r.unreadable.Count < maxLeadingBadLines {
		l, err := r.lines.next()
		if errors.Is(err, io.EOF) {
			return Request{}, cmp.Or(r.checkReadable(), r.columns.client.doubts.check(r.options), io.EOF)
		} else if err != nil {
			return Request{}, err
		}
		request, err := r.parse(l)
		switch {
		case err == nil:
			r.requests++
			request.Line = l.number
			r.signs.add(l, &request)
			return request, nil
		case errors.Is(err, errAmbiguous):
			return Request{}, fmt.Errorf("line %d: %w", l.number, err)
		case errors.Is(err, errNoRequest):
			r.firstOther = cmp.Or(r.firstOther, l)
			r.others++
		case !errors.Is(err, errNoRecord):
			r.firstUnreadable = cmp.Or(r.firstUnreadable, l)
			r.unreadable.Add(l.number, r.options.conceal(err))
		}
	}
	return Request{}, r.checkReadable()
}

func (r *Reader) parse(l line) (Request, error) {
	if l.err != nil {
		return Request{}, l.err
	} else if l.isBlank() {
		return Request{}, errNoRecord
	}
	switch err := r.format.load(l.text); {
	case err == nil:
		return r.columns.request(&r.format, r.times)
	case r.signs.isAside(l) && !errors.Is(err, errNoRecord):
		return Request{}, errNoRequest
	default:
		return Request{}, err
	}
}

// checkReadable refuses a log of which too little was understood to stand for it.
func (r *Reader) checkReadable() error {
	switch bad := r.unreadable; {
	case bad.Count > r.requests:
		return fmt.Errorf("%d of %d lines are unreadable in the %s format, such as %s\nIn full, %s\nName the right fields with --time, --subject and --address. %s",
			bad.Count, bad.Count+r.requests, r.format.name, bad.First[0], r.options.show(r.firstUnreadable), formatAdvice)
	case r.requests == 0 && r.others > 0:
		return fmt.Errorf("the log has no requests in the %s format, only other lines: %s\n%s", r.format.name, r.options.show(r.firstOther), formatAdvice)
	case r.requests == 0:
		return errors.New("the log has no requests")
	}
	return nil
}
