package web

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// form is how a parameter is given, and what words of a command it stands for.
type form uint8

const (
	// required and optional are values that the handler reads itself.
	required form = iota + 1
	optional
	flag  // name=true is the option NAME
	value // name=v is NAME v
	list  // the same, any number of times
	pairs // name[k]=v is NAME k v
)

type parameter struct {
	name string
	form form
}

// syntax is a route's parameters.
type syntax []parameter

// formOf returns 0 for a name that is not among them.
func (s syntax) formOf(name string) form {
	if i := slices.IndexFunc(s, func(p parameter) bool { return p.name == name }); i >= 0 {
		return s[i].form
	}
	return 0
}

// parameters are those of a request, in their order. They keep their memory from one to the next.
type parameters struct {
	given []given
	// options are the words for those that are a command's options.
	options [][]byte
	// text has the names and values that are not the request's own bytes.
	text []byte
}

type given struct{ name, value []byte }

// maxParameters is far above what any route takes.
const maxParameters = 256

func (p *parameters) reset() { p.given, p.options, p.text = p.given[:0], p.options[:0], p.text[:0] }

func (p *parameters) add(name, value []byte) {
	if len(p.given) <= maxParameters {
		p.given = append(p.given, given{name, value})
	}
}

// keep returns the bytes of a text, which are not nil even if it is empty.
func (p *parameters) keep(text string) []byte {
	p.text = append(slices.Grow(p.text, 1), text...)
	return slices.Clip(p.text[len(p.text)-len(text):])
}

func (p *parameters) find(name string) (value []byte, isGiven bool) {
	for i := range p.given {
		if string(p.given[i].name) == name {
			return p.given[i].value, true
		}
	}
	return nil, false
}

func (p *parameters) get(name string) []byte {
	value, _ := p.find(name)
	return value
}

func (p *parameters) has(name string) bool {
	_, isGiven := p.find(name)
	return isGiven
}

// check fills in the options. It is strict, since a misspelt cost would otherwise be charged as 1.
func (p *parameters) check(s syntax) error {
	if len(p.given) > maxParameters {
		return fmt.Errorf("a request has at most %d parameters", maxParameters)
	}
	for i, g := range p.given {
		name, key, hasKey := bytes.Cut(g.name, []byte("["))
		key, isClosed := bytes.CutSuffix(key, []byte("]"))
		switch form := s.formOf(string(name)); {
		case form == pairs && !isClosed:
			return fmt.Errorf(`write %s[name]=value, or in JSON "%[1]s": {"name": value}`, name)
		case form == 0 || form != pairs && hasKey:
			return s.unknown(string(g.name))
		case form != list && slices.ContainsFunc(p.given[:i], func(earlier given) bool { return bytes.Equal(earlier.name, g.name) }):
			return fmt.Errorf("%s is given twice", usertext.Escape(g.name))
		case form == pairs:
			p.options = append(p.options, name, key, g.value)
		case form == value || form == list:
			p.options = append(p.options, name, g.value)
		case form == flag:
			isSet, err := strconv.ParseBool(string(g.value))
			if err != nil {
				return fmt.Errorf("%s must be true or false", name)
			}
			if isSet {
				p.options = append(p.options, name)
			}
		}
	}
	for _, known := range s {
		if known.form == required && len(p.get(known.name)) == 0 {
			return fmt.Errorf("the %s is missing: add ?%[1]s=…, or put it in the body", known.name)
		}
	}
	return nil
}

func (s syntax) unknown(name string) error {
	var names []string
	for _, p := range s {
		names = append(names, p.name)
	}
	return fmt.Errorf("unknown parameter %s: expected one of %s", usertext.Quote([]byte(name)), strings.Join(names, ", "))
}
