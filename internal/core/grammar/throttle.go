package grammar

import (
	"fmt"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// Throttle reads redis-cell's "key max_burst count period [quantity]", four
// or five arguments, as the token bucket that it stands for.
func (p *Parser) Throttle(r *limiter.Request, args [][]byte) error {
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
		value, err := strconv.ParseInt(string(arg), 10, 64)
		if err != nil || value < f.min || value > f.max {
			return limiter.Invalid(f.name, arg, fmt.Errorf("expected an integer from %d to %d", f.min, f.max))
		}
		f.value = value
	}
	maxBurst, count, period, quantity := fields[0].value, fields[1].value, fields[2].value, fields[3].value

	r.Reset()
	if err := checkKey(r, args[0]); err != nil {
		return err
	}
	capacity := algorithms.Units(maxBurst + 1)
	rate, err := algorithms.NewRate(uint64(count), algorithms.Micros(period)*algorithms.Second)
	if err == nil {
		err = rate.Refills(capacity)
	}
	if err != nil {
		return limiter.Invalid("count", args[2], err)
	}
	r.Add(args[0], p.rules.keep(algorithms.Rule{Algorithm: algorithms.Token, Limit: capacity, Rate: rate}), algorithms.Units(quantity))
	return nil
}
