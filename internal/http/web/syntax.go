package web

import (
	"fmt"
	"maps"
	"net/url"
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

// options returns the words for the parameters that are a command's options. It is strict,
// since a misspelt cost would otherwise be charged as 1.
func (s syntax) options(parameters url.Values) (words [][]byte, err error) {
	for _, given := range slices.Sorted(maps.Keys(parameters)) {
		name, key, hasKey := strings.Cut(given, "[")
		key, isClosed := strings.CutSuffix(key, "]")
		values := parameters[given]
		switch form := s.formOf(name); {
		case form == pairs && !isClosed:
			return nil, fmt.Errorf(`write %s[name]=value, or in JSON "%[1]s": {"name": value}`, name)
		case form == 0 || form != pairs && hasKey:
			return nil, s.unknown(given)
		case form != list && len(values) > 1:
			return nil, fmt.Errorf("%s is given twice", usertext.Escape([]byte(given)))
		case form == pairs:
			words = append(words, []byte(name), []byte(key), []byte(values[0]))
		case form == value || form == list:
			for _, v := range values {
				words = append(words, []byte(name), []byte(v))
			}
		case form == flag:
			isSet, err := strconv.ParseBool(values[0])
			if err != nil {
				return nil, fmt.Errorf("%s must be true or false", name)
			}
			if isSet {
				words = append(words, []byte(name))
			}
		}
	}
	for _, p := range s {
		if p.form == required && parameters.Get(p.name) == "" {
			return nil, fmt.Errorf("the %s is missing: add ?%[1]s=…, or put it in the body", p.name)
		}
	}
	return words, nil
}

func (s syntax) unknown(name string) error {
	var names []string
	for _, p := range s {
		names = append(names, p.name)
	}
	return fmt.Errorf("unknown parameter %s: expected one of %s", usertext.Quote([]byte(name)), strings.Join(names, ", "))
}
