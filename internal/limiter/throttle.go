package limiter

import (
	"fmt"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
)

// ParseThrottle reads redis-cell's "key max_burst count period [quantity]", four
// or five arguments, as the token bucket that it stands for.
func (r *Request) ParseThrottle(args [][]byte) error {
	const maxAmount, maxPeriod = 1e15, 3650 * 24 * 60 * 60
	fields := [...]struct {
		name            string
		min, max, value int64
	}{
		{name: "max_burst", max: maxAmount - 1},
		{name: "count", min: 1, max: maxAmount},
		{name: "period", min: 1, max: maxPeriod},
		{name: "quantity", max: maxAmount, value: 1},
	}
	for i, arg := range args[1:] {
		f := &fields[i]
		var err error
		if f.value, err = strconv.ParseInt(string(arg), 10, 64); err != nil || f.value < f.min || f.value > f.max {
			return invalid(f.name, arg, fmt.Errorf("expected an integer from %d to %d", f.min, f.max))
		}
	}
	maxBurst, count, period, quantity := fields[0].value, fields[1].value, fields[2].value, fields[3].value

	r.reset()
	l, err := r.addLayer(args[0])
	if err != nil {
		return err
	}
	l.newRule(algorithms.Token)
	l.rule.Limit, l.cost = algorithms.Units(maxBurst+1), algorithms.Units(quantity)
	if l.rule.Rate, err = algorithms.NewRate(uint64(count), algorithms.Micros(period)*algorithms.Second); err == nil {
		err = l.rule.Rate.Refills(l.rule.Limit)
	}
	if err != nil {
		return invalid("count", args[2], err)
	}
	return nil
}
