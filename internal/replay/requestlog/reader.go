// Package requestlog reads logs of requests as servers write them and people save
// them. Where a log could mean two things, it is refused and not guessed at.
package requestlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// maxLeadingBadLines is how many lines may be unreadable before any has been read.
const maxLeadingBadLines = 1000

// Options settle what a log leaves open. The zero value settles nothing.
type Options struct {
	// The names of fields. All but the cost are otherwise found by their usual names.
	Time, Subject, Address, Cost string
	// TimeFormat is a unit of Unix time (s, ms, us or ns) or an order of dates (dmy or mdy).
	TimeFormat string
	// Zone is that of the times which name none. Without it they are in UTC.
	Zone *time.Location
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
}

// Summary says how a log was read.
type Summary struct {
	Format string `json:"format"`
	// Fields names those that were used, by what they were used for.
	Fields struct {
		Time    Text `json:"time"`
		Subject Text `json:"subject"`
		Address Text `json:"address,omitempty"`
		Method  Text `json:"method,omitempty"`
		Path    Text `json:"path,omitempty"`
		Cost    Text `json:"cost,omitempty"`
	} `json:"fields"`
	// AssumedUTC says that times named no zone, and that none was given.
	AssumedUTC bool    `json:"assumed_utc"`
	Unreadable Skipped `json:"unreadable"`
}

// Reader reads requests in the log's order, in constant memory.
type Reader struct {
	lines      *lines
	format     format
	columns    columns
	times      *timeParser
	requests   int64
	unreadable Skipped
}

// NewReader works out from its first lines how a log is written.
func NewReader(log io.Reader, options Options) (*Reader, error) {
	text, err := decode(log)
	if err != nil {
		return nil, err
	}
	r := &Reader{times: newTimeParser(options)}
	r.lines, err = newLines(text)
	if err != nil {
		return nil, err
	}
	r.format, err = detectFormat(r.lines, options)
	if err != nil {
		return nil, err
	}
	r.columns, err = findColumns(r.format, options)
	return r, err
}

// Read returns the next request, or io.EOF. It counts unreadable lines and passes over
// them, but a log that has more of them than requests is an error.
func (r *Reader) Read() (Request, error) {
	for r.requests > 0 || r.unreadable.Count < maxLeadingBadLines {
		line, err := r.lines.next()
		number := r.lines.number
		var request Request
		switch {
		case errors.Is(err, io.EOF):
			return Request{}, cmp.Or(r.checkReadable(), io.EOF)
		case err == nil:
			request, err = r.parse(line)
		case !errors.Is(err, errLongLine):
			return Request{}, err
		}
		switch {
		case err == nil:
			r.requests++
			request.Line = number
			return request, nil
		case errors.Is(err, errAmbiguous):
			return Request{}, fmt.Errorf("line %d: %w", number, err)
		case !errors.Is(err, errNoRecord):
			r.unreadable.Add(number, err)
		}
	}
	return Request{}, r.checkReadable()
}

func (r *Reader) parse(line string) (Request, error) {
	if strings.TrimSpace(line) == "" {
		return Request{}, errNoRecord
	}
	if err := r.format.load(line); err != nil {
		return Request{}, err
	}
	return r.columns.request(r.format, r.times)
}

// checkReadable refuses a log of which too little was understood to stand for it.
func (r *Reader) checkReadable() error {
	switch bad := r.unreadable; {
	case bad.Count > r.requests:
		return fmt.Errorf("%d of %d lines are unreadable in the %s format, such as %s", bad.Count, bad.Count+r.requests, r.format.name(), bad.First[0])
	case r.requests == 0:
		return errors.New("the log has no requests")
	}
	return nil
}

// Summary describes what has been read so far.
func (r *Reader) Summary() Summary {
	s := Summary{Format: r.format.name(), AssumedUTC: r.times.assumedUTC, Unreadable: r.unreadable}
	name := func(c column) Text {
		if c == absent {
			return ""
		}
		return Text(r.format.fields()[c])
	}
	c, f := r.columns, &s.Fields
	f.Time, f.Subject, f.Address, f.Cost = name(c.time), name(c.subject), name(c.address), name(c.cost)
	f.Method, f.Path = cmp.Or(name(c.method), name(c.requestLine)), cmp.Or(name(c.path), name(c.requestLine))
	if c.date != absent {
		f.Time = name(c.date) + " and " + f.Time
	}
	return s
}
