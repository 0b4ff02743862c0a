package grammar

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/usertext"
)

var (
	errAlgorithm  = errors.New("expected TOKEN, LEAKY, SWC, LOG or FIXED")
	errLimitShape = errors.New("a limit is: token CAPACITY RATE, or swc, log or fixed with LIMIT WINDOW")
	errLeakyLimit = errors.New("a policy holds no leaky limit, since an HTTP answer cannot pace: use token")
)

// Rule reads a policy's limit, which is a layer without its key and its cost:
// "ALGORITHM a b [FROMFIRST]".
func Rule(text string) (algorithms.Rule, error) {
	words := bytes.Fields([]byte(text))
	if len(words) < 3 {
		return algorithms.Rule{}, errLimitShape
	}
	algorithm, err := parseAlgorithm(words[0])
	if err != nil {
		return algorithms.Rule{}, err
	}
	if algorithm == algorithms.Leaky {
		return algorithms.Rule{}, errLeakyLimit
	}
	rule, err := parseRule(algorithm, words[1], words[2])
	rest := words[3:]
	if err == nil && len(rest) > 0 && optionNamed(rest[0]) == optionFromFirst {
		rest, err = rest[1:], setFromFirst(&rule)
	}
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%s is one word too many: %w; the cost comes with each call", usertext.Quote(rest[0]), errLimitShape)
	}
	return rule, err
}

// algorithmNames are in the order of their numbers.
var algorithmNames = [...]string{"TOKEN", "LEAKY", "SWC", "LOG", "FIXED"}

func parseAlgorithm(name []byte) (algorithms.Algorithm, error) {
	for i, known := range &algorithmNames {
		if usertext.Is(name, known) {
			return algorithms.Token + algorithms.Algorithm(i), nil
		}
	}
	return 0, limiter.Invalid("algorithm", name, errAlgorithm)
}

func parseRule(algorithm algorithms.Algorithm, a, b []byte) (algorithms.Rule, error) {
	if algorithm.IsBucket() {
		return parseBucket(algorithm, a, b)
	}
	return parseWindow(algorithm, a, b)
}

func parseBucket(algorithm algorithms.Algorithm, capacity, rate []byte) (rule algorithms.Rule, err error) {
	rule.Algorithm = algorithm
	rule.Limit, err = algorithms.ParseAmount(capacity)
	if err != nil {
		return rule, limiter.Invalid("capacity", capacity, err)
	}
	rule.Rate, err = algorithms.ParseRate(rate)
	if err == nil {
		err = rule.Rate.Refills(rule.Limit)
	}
	if err != nil {
		return rule, limiter.Invalid("rate", rate, err)
	}
	return rule, nil
}

func parseWindow(algorithm algorithms.Algorithm, limit, window []byte) (rule algorithms.Rule, err error) {
	rule.Algorithm = algorithm
	rule.Limit, err = algorithms.ParseWholeAmount(limit)
	if err != nil {
		return rule, limiter.Invalid("limit", limit, err)
	}
	if startsWithLetter(window) {
		rule.Calendar, err = parseCalendar(window, algorithm)
	} else {
		rule.Window, err = algorithms.ParseDuration(window)
	}
	if err != nil {
		return rule, limiter.Invalid("window", window, err)
	}
	return rule, nil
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
	return startsWithLetter(arg) && (usertext.Is(arg, layerSeparator) || optionNamed(arg) != 0)
}

// costError allows for a word in the cost's place being a misspelt option.
func costError(arg []byte, cause error, accepted option) error {
	if startsWithLetter(arg) {
		return limiter.Invalid("cost or option", arg, fmt.Errorf("%w, or one of %s", cause, accepted))
	}
	return limiter.Invalid("cost", arg, cause)
}
