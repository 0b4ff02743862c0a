package grammar

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

var (
	errAlgorithm       = errors.New("expected TOKEN, LEAKY, SWC, LOG or FIXED")
	errLimitShape      = errors.New("a limit is: token CAPACITY RATE, concurrent LIMIT LEASE, or swc, log or fixed with LIMIT WINDOW")
	errPolicyAlgorithm = errors.New("expected token, swc, log, fixed or concurrent")
	errLeakyLimit      = errors.New("a policy holds no leaky limit, since an HTTP answer cannot pace: use token")
)

// Rule reads a policy's limit, which is a layer without its key and its cost, or a cap on
// the calls in flight: "ALGORITHM a b [FROMFIRST]", or "CONCURRENT limit lease".
// It must not be changed.
func Rule(text []byte) (*algorithms.Rule, error) { return ruleOf(wholeText, [][]byte{text}) }

func parseText(text []byte) (rule algorithms.Rule, err error) {
	words := make([][]byte, 0, 5)
	for word := range bytes.FieldsSeq(text) {
		words = append(words, word)
	}
	if len(words) < 3 {
		return rule, errLimitShape
	}
	switch algorithm, unknown := parseAlgorithm(words[0]); {
	case usertext.Is(words[0], "CONCURRENT"):
		err = parseLease(&rule, words[1], words[2])
		if err == nil && rule.Window > limiter.MaxKeep {
			err = limiter.Invalid("lease", words[2], errKeep)
		}
	case unknown != nil:
		err = limiter.Invalid("algorithm", words[0], errPolicyAlgorithm)
	case algorithm == algorithms.Leaky:
		err = errLeakyLimit
	default:
		rule, err = parseRule(algorithm, words[1], words[2])
	}
	rest := words[3:]
	if err == nil && len(rest) > 0 && optionNamed(rest[0]) == optionFromFirst {
		rest, rule.FromFirst, err = rest[1:], true, checkFromFirst(&rule)
	}
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%s is one word too many: %w; the cost comes with each call", usertext.Quote(rest[0]), errLimitShape)
	}
	return rule, err
}

// RuleOf reads the numbers of a call to an algorithm's own command: "a b [FROMFIRST]".
func RuleOf(algorithm algorithms.Algorithm, numbers []byte) (algorithms.Rule, error) {
	name := algorithm.String()
	switch algorithm {
	case algorithms.Leaky:
		name = algorithms.Token.String()
	case algorithms.Lease:
		name = "concurrent"
	}
	rule, err := parseText(append([]byte(name+" "), numbers...))
	if err != nil {
		return algorithms.Rule{}, limiter.Invalid("limit", numbers, errors.New("expected the two numbers that follow the key in a call, such as 10 1/s or 100 1m"))
	}
	rule.Algorithm = algorithm
	return rule, nil
}

func parseLease(rule *algorithms.Rule, limit, lease []byte) (err error) {
	rule.Algorithm = algorithms.Lease
	rule.Limit, err = algorithms.ParseWholeAmount(limit)
	if err != nil || rule.Limit.Floor() > maxHolders {
		return limiter.Invalid("limit", limit, errHolders)
	}
	rule.Window, err = algorithms.ParseDuration(lease)
	if err != nil {
		return limiter.Invalid("lease", lease, err)
	}
	return nil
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

func checkFromFirst(rule *algorithms.Rule) error {
	switch {
	case rule.Algorithm != algorithms.Fixed:
		return errors.New("FROMFIRST goes only with FIXED")
	case rule.Calendar != algorithms.Calendar{}:
		return errors.New("FROMFIRST does not go with a calendar window, which starts at midnight")
	}
	return nil
}

func startsWithLetter(arg []byte) bool { return len(arg) > 0 && usertext.Lower(arg[0])-'a' < 26 }

func isKeyword(arg []byte) bool {
	return len(arg) > 1 && arg[0] > '9' && isOptionOrSeparator(arg)
}

func isOptionOrSeparator(arg []byte) bool {
	return usertext.Is(arg, layerSeparator) || optionNamed(arg) != 0
}

// costError allows for a word in the cost's place being a misspelt option.
func costError(arg []byte, cause error, accepted option) error {
	if startsWithLetter(arg) {
		return limiter.Invalid("cost or option", arg, fmt.Errorf("%w, or one of %s", cause, accepted))
	}
	return limiter.Invalid("cost", arg, cause)
}
