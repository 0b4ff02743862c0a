package grammar

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// Throttle reads redis-cell's "key max_burst count period [quantity]", four
// or five arguments, as the token bucket that it stands for.
func Throttle(r *limiter.Request, args [][]byte) error {
	r.Reset()
	rule, err := ruleOf(redisCell, args[1:4])
	quantity := int64(1)
	if err == nil && len(args) > 4 {
		quantity, err = parseInteger("quantity", args[4], 0, limiter.MaxLimit)
	}
	if err != nil {
		return err
	}
	if err := checkKey(r, args[0]); err != nil {
		return err
	}
	r.Add(args[0], rule, algorithms.Units(quantity))
	return nil
}

// parseCell reads "max_burst count period".
func parseCell(words [][]byte) (rule algorithms.Rule, err error) {
	const maxPeriod = 3650 * 24 * 60 * 60
	maxBurst, burstErr := parseInteger("max_burst", words[0], 0, limiter.MaxLimit-1)
	count, countErr := parseInteger("count", words[1], 1, limiter.MaxLimit)
	period, periodErr := parseInteger("period", words[2], 1, maxPeriod)
	if err := cmp.Or(burstErr, countErr, periodErr); err != nil {
		return rule, err
	}
	rule.Algorithm, rule.Limit = algorithms.Token, algorithms.Units(maxBurst+1)
	rule.Rate, err = algorithms.NewRate(uint64(count), algorithms.Micros(period)*algorithms.Second)
	if err == nil {
		err = rule.Rate.Refills(rule.Limit)
	}
	if err != nil {
		return rule, limiter.Invalid("count", words[1], err)
	}
	return rule, nil
}

func parseInteger(name string, word []byte, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(string(word), 10, 64)
	if err != nil || n < least || n > most {
		return 0, limiter.Invalid(name, word, fmt.Errorf("expected an integer from %d to %d", least, most))
	}
	return n, nil
}
