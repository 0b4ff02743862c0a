package limiter

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/usertext"
)

const layerSeparator = "AND"

var errAlgorithm = errors.New("expected TOKEN, LEAKY, SWC, LOG or FIXED")

func parseAlgorithm(name []byte) (algorithms.Algorithm, error) {
	for a := algorithms.Token; a <= algorithms.Fixed; a++ {
		if usertext.Is(name, a.String()) {
			return a, nil
		}
	}
	return 0, invalid("algorithm", name, errAlgorithm)
}

// parseLimit reads "a b [cost] [FROMFIRST]", and returns the arguments after it.
func (l *layer) parseLimit(algorithm algorithms.Algorithm, args [][]byte) (rest [][]byte, err error) {
	if err := l.parseRule(algorithm, args[0], args[1]); err != nil {
		return nil, err
	}
	parseCost := algorithms.ParseWholeAmount
	if algorithm.IsBucket() {
		parseCost = algorithms.ParseAmount
	}

	rest = args[2:]
	if len(rest) > 0 && !isKeyword(rest[0]) {
		if l.cost, err = parseCost(rest[0]); err != nil {
			return nil, costError(rest[0], err, limitOptions)
		}
		rest = rest[1:]
	}
	if len(rest) > 0 && optionNamed(rest[0]) == optionFromFirst {
		return rest[1:], setFromFirst(&l.rule)
	}
	return rest, nil
}

// spelling is the text of a rule's two numbers, which are never empty.
type spelling struct{ a, b []byte }

func (l *layer) newRule(algorithm algorithms.Algorithm) {
	l.rule, l.spelling.a = algorithms.Rule{Algorithm: algorithm}, l.spelling.a[:0]
}

func (l *layer) parseRule(algorithm algorithms.Algorithm, a, b []byte) (err error) {
	if s := &l.spelling; algorithm == l.rule.Algorithm && len(a) > 0 && bytes.Equal(a, s.a) && bytes.Equal(b, s.b) {
		l.rule.FromFirst = false
		return nil
	}
	if l.newRule(algorithm); algorithm.IsBucket() {
		err = parseBucket(&l.rule, a, b)
	} else {
		err = parseWindow(&l.rule, a, b)
	}
	if err == nil {
		l.spelling.a, l.spelling.b = append(l.spelling.a, a...), append(l.spelling.b[:0], b...)
	}
	return err
}

func parseBucket(rule *algorithms.Rule, capacity, rate []byte) (err error) {
	if rule.Limit, err = algorithms.ParseAmount(capacity); err != nil {
		return invalid("capacity", capacity, err)
	}
	if rule.Rate, err = algorithms.ParseRate(rate); err == nil {
		err = rule.Rate.Refills(rule.Limit)
	}
	if err != nil {
		return invalid("rate", rate, err)
	}
	return nil
}

func parseWindow(rule *algorithms.Rule, limit, window []byte) (err error) {
	if rule.Limit, err = algorithms.ParseWholeAmount(limit); err != nil {
		return invalid("limit", limit, err)
	}
	if startsWithLetter(window) {
		rule.Calendar, err = parseCalendar(window, rule.Algorithm)
	} else {
		rule.Window, err = algorithms.ParseDuration(window)
	}
	if err != nil {
		return invalid("window", window, err)
	}
	return nil
}

func setFromFirst(rule *algorithms.Rule) error {
	switch {
	case rule.Algorithm != algorithms.Fixed:
		return errors.New("FROMFIRST goes only with FIXED")
	case rule.Calendar != algorithms.Calendar{}:
		return errors.New("FROMFIRST does not go with a calendar window, which starts at midnight")
	}
	rule.FromFirst = true
	return nil
}

func startsWithLetter(arg []byte) bool { return len(arg) > 0 && usertext.Lower(arg[0])-'a' < 26 }

func isKeyword(arg []byte) bool {
	return startsWithLetter(arg) && (optionNamed(arg) != 0 || usertext.Is(arg, layerSeparator))
}

// costError allows for a word in the cost's place being a misspelt option.
func costError(arg []byte, cause error, accepted option) error {
	if startsWithLetter(arg) {
		return invalid("cost or option", arg, fmt.Errorf("%w, or one of %s", cause, accepted))
	}
	return invalid("cost", arg, cause)
}
