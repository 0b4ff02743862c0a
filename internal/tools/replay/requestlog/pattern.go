package requestlog

import (
	"fmt"
	"slices"
	"strings"
)

// pattern splits lines that are fixed text with variables in between. It reads from left
// to right and never goes back.
type pattern struct {
	start     string
	variables []variable
	// required is how many of the variables every line has.
	required int
	values   []string
}

// variable is a field, and the text that ends it.
type variable struct {
	name, after string
	shape       shape
	// spaces is how many it always has, as a time does before its zone.
	spaces int
	// hasArgs says that nginx's $args end it, which are a dash if there are none.
	hasArgs bool
	// isClient says that it must be an address. Anything else shows that the line is laid out in another way.
	isClient bool
}

// shape is what a variable can hold, which says where it ends.
type shape uint8

const (
	word       shape = iota // ends at a space, unless that is in a list
	phrase                  // may have spaces, as a header can
	ipAddress               // has colons, and may have another before a port
	beforePath              // ends at the slash that starts the next variable
)

func (p *pattern) addText(text string) {
	if len(p.variables) == 0 {
		p.start += text
	} else {
		p.variables[len(p.variables)-1].after += text
	}
}

// addVariable refuses one that cannot be told from the one before.
func (p *pattern) addVariable(v variable) error {
	if n := len(p.variables); n > 0 && p.variables[n-1].after == "" {
		previous := &p.variables[n-1]
		switch v.name {
		case "is_args", "query": // a query stays part of the path
			return nil
		case "args", "query_string":
			previous.hasArgs = true
			return nil
		case "request_uri", "uri":
			previous.shape = beforePath
		default:
			return fmt.Errorf("nothing separates %s from %s", quote(previous.name), quote(v.name))
		}
	}
	p.variables, p.values = append(p.variables, v), append(p.values, "")
	p.required = len(p.variables)
	return nil
}

func (p *pattern) fields() (names []string) {
	for _, v := range p.variables {
		names = append(names, v.name)
	}
	return names
}

func (p *pattern) value(c column) string {
	if p.variables[c].hasArgs && !strings.Contains(p.values[c], "?") {
		return strings.TrimSuffix(p.values[c], "-")
	}
	return p.values[c]
}

func (p *pattern) load(line string) error {
	rest, ok := strings.CutPrefix(line, p.start)
	if !ok {
		return fmt.Errorf("expected %s at the start of %s", quote(p.start), quote(line))
	}
	for i := range p.variables {
		v := &p.variables[i]
		length := v.length(rest)
		switch {
		case length >= 0 && strings.HasPrefix(rest[length:], v.after):
			p.values[i], rest = rest[:length], rest[length+len(v.after):]
		case i >= p.required:
			p.values[i], rest = strings.TrimSuffix(rest, `"`), ""
		default:
			return fmt.Errorf("expected %s and then %s, not %s", quote(v.name), quote(v.after), quote(rest))
		}
		if v.isClient && !isClientField(p.values[i]) {
			return fmt.Errorf("expected an address as %s, not %s", quote(v.name), quote(p.values[i]))
		}
	}
	return nil
}

// length returns how much of the text's start is the variable's, or -1.
func (v *variable) length(text string) int {
	switch endsAtSpace := v.after == "" || v.after[0] == ' '; {
	case v.shape == beforePath:
		return strings.IndexByte(text, '/')
	case v.shape == phrase && v.after == "":
		return len(text)
	case v.shape != phrase && endsAtSpace:
		return wordsLength(text, v.spaces+1)
	case v.shape == ipAddress && v.after[0] == ':':
		rest := strings.TrimLeft(text, "0123456789abcdefABCDEF.:[]")
		return strings.LastIndexByte(text[:len(text)-len(rest)], ':')
	case v.after[0] == '"':
		return quotedLength(text, v.after)
	}
	return strings.Index(text, v.after)
}

func wordsLength(text string, count int) int {
	length := wordLength(text)
	for ; count > 1 && length < len(text); count-- {
		length += 1 + wordLength(text[length+1:])
	}
	return length
}

// wordLength counts a list as one word. Proxies write one as "a, b", and nginx also as "a : b".
func wordLength(text string) int {
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], ", "):
			i++
		case strings.HasPrefix(text[i:], " : "):
			i += 2
		case text[i] == ' ':
			return i
		}
	}
	return len(text)
}

// quotedLength passes over a bare quote that the right text does not follow, since not
// every server escapes them.
func quotedLength(text, after string) int {
	for length := 0; ; length++ {
		next := closingQuote(text[length:])
		if next < 0 {
			return -1
		}
		length += next
		if strings.HasPrefix(text[length:], after) {
			return length
		}
	}
}

// newVariable knows the shapes of nginx's variables, and of those in textFormats.
func newVariable(name string) variable {
	v := variable{name: name, isClient: name == "address" || name == "remote_addr" || name == "forwarded_for"}
	switch {
	case name == "time_local":
		v.spaces = 1
	case name == "request":
		v.spaces = 2
	case name == "address" || strings.HasSuffix(name, "_addr"):
		v.shape = ipAddress
	case slices.Contains(forwardedNames.names, plainName(name)):
	case name == "user" || name == "remote_user" || strings.Contains(name, "http_"):
		v.shape = phrase
	}
	return v
}
