package requestlog

import (
	"cmp"
	"errors"
	"io"
	"slices"
)

const (
	// maxWrappers is how many may be inside each other, as syslog can be in Compose's prefix.
	maxWrappers = 4
	// wrapperSample is how many lines are searched for one.
	wrapperSample = 200
)

// unwrap takes off the wrappers that most lines have, and names them from the outside in.
func unwrap(records source, options Options) (inner *lookahead, names []string) {
	inner = &lookahead{source: records}
	for range maxWrappers {
		sample := inner.sample()
		sample = sample[:min(len(sample), wrapperSample)]
		i := slices.IndexFunc(wrappers, func(w wrapper) bool { return w.holdsMostOf(sample) })
		if i < 0 || wrappers[i].isOwnField(sample, options) {
			break
		}
		inner, names = &lookahead{source: &unwrapper{source: inner, wrapper: wrappers[i]}}, append(names, wrappers[i].name)
	}
	return inner, names
}

func (w wrapper) holdsMostOf(sample []line) bool {
	lead := 0
	for _, l := range sample {
		if _, ok := w.open(l.text); ok {
			lead++
		} else if !l.isBlank() {
			lead--
		}
	}
	return lead > 0
}

// isOwnField reports whether what looks like the wrapper is the log's own first field, as
// in "ann | 1717164429".
func (w wrapper) isOwnField(sample []line, options Options) bool {
	if options.LogFormat != "" {
		opened := slices.Clone(sample)
		for i := range opened {
			c, _ := w.open(opened[i].text)
			opened[i].text = trimLine(c.text)
		}
		return countGivenRequests(sample, options) > countGivenRequests(opened, options)
	}
	if h, at, ok := findHeader(sample, options); ok {
		_, isHeaderWrapped := w.open(sample[at].text)
		return !isHeaderWrapped || w.name == composeName && h.separator == '|'
	}
	return false
}

// unwrapper gives what its source's lines hold. A line without the wrapper stays as it is.
type unwrapper struct {
	source source
	wrapper
	// Each stream may be in the middle of a line.
	stdout, stderr parts
}

func (u *unwrapper) next() (line, error) {
	for {
		l, err := u.source.next()
		switch {
		case errors.Is(err, io.EOF) && u.stdout.isStarted():
			return u.stdout.join(), nil
		case errors.Is(err, io.EOF) && u.stderr.isStarted():
			return u.stderr.join(), nil
		case err != nil:
			return l, err
		}
		c, ok := u.open(l.text)
		if !ok {
			return l, nil
		}
		l.service, l.isStderr = cmp.Or(l.service, c.service), l.isStderr || c.isStderr
		stream := &u.stdout
		if c.isStderr {
			stream = &u.stderr
		}
		stream.add(l, c.text)
		if !c.isPartial {
			return stream.join(), nil
		}
	}
}

// parts is a line that a runtime has divided.
type parts struct {
	first line
	text  []byte
}

func (p *parts) isStarted() bool { return p.first.number > 0 }

func (p *parts) add(outer line, text string) {
	if !p.isStarted() {
		p.first = outer
	}
	if len(p.text) <= maxLine {
		p.text = append(p.text, text...)
	}
}

func (p *parts) join() line {
	l := p.first
	l.text = trimLine(string(p.text))
	if len(p.text) > maxLine {
		l.text, l.err = "", errLongLine
	}
	*p = parts{text: p.text[:0]}
	return l
}
