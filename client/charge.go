package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// The server's bounds.
const (
	maxKeyBytes = 4096
	maxLayers   = 16
)

var errKeyTooLong = fmt.Errorf("rlserver: a key or subject may have at most %d bytes", maxKeyBytes)

// Charge is a cost against a key's limit, or against several. Its methods return
// changed copies.
type Charge struct {
	layers []layer
	at     time.Time
}

type layer struct {
	key   string
	limit *Limit
	cost  float64
}

// For returns a charge of 1 against a key. Two limits need two keys.
func (l Limit) For(key string) Charge { return Charge{layers: []layer{{key, &l, 1}}} }

// All joins up to 16 charges on different keys, so that all are spent or none is. Each
// keeps its cost. None may be for a policy or a leaky bucket.
func All(charges ...Charge) Charge {
	var all Charge
	for _, c := range charges {
		all.layers = append(all.layers, c.layers...)
		if c.at.After(all.at) {
			all.at = c.at
		}
	}
	return all
}

// Cost sets the cost against each of the charge's limits. Only buckets take fractions.
// A cost of 0 always passes, unless a policy has banned the subject.
func (c Charge) Cost(cost float64) Charge {
	c.layers = slices.Clone(c.layers)
	for i := range c.layers {
		c.layers[i].cost = cost
	}
	return c
}

// At has the charge decided as of a time, for tests and replays. Of charges that are
// joined, the latest time holds for all.
func (c Charge) At(t time.Time) Charge {
	c.at = t
	return c
}

// only returns the charge's one layer, or nil if it has several or is for a policy.
func (c Charge) only() *layer {
	if len(c.layers) != 1 || c.isPolicy() {
		return nil
	}
	return &c.layers[0]
}

func (c Charge) isPolicy() bool { return len(c.layers) == 1 && c.layers[0].limit.isPolicy() }

func (c Charge) algorithm() algorithms.Algorithm {
	if l := c.only(); l != nil {
		return l.limit.rule.Algorithm
	}
	return 0
}

func (c Charge) isFree() bool {
	return !slices.ContainsFunc(c.layers, func(l layer) bool { return l.cost != 0 })
}

func (c Charge) check() error {
	if len(c.layers) == 0 || len(c.layers) > maxLayers {
		return fmt.Errorf("rlserver: a charge needs 1 to %d limits, not %d", maxLayers, len(c.layers))
	}
	for i, l := range c.layers {
		if err := l.check(); err != nil {
			return err
		}
		if len(c.layers) > 1 && !l.limit.canBeLayered() {
			return errors.New("rlserver: All cannot join a policy or a leaky bucket")
		}
		if slices.ContainsFunc(c.layers[:i], func(earlier layer) bool { return earlier.key == l.key }) {
			return fmt.Errorf("rlserver: All names the key %q twice", l.key)
		}
	}
	return nil
}

func (l layer) check() error {
	if len(l.key) > maxKeyBytes {
		return errKeyTooLong
	}
	if err := l.limit.check(); err != nil {
		return err
	}
	_, err := l.amount()
	return err
}

func (l layer) amount() (algorithms.Amount, error) {
	if l.limit.isPolicy() || l.limit.rule.Algorithm.IsBucket() {
		return parse("cost", formatNumber(l.cost), algorithms.ParseAmount)
	}
	return parse("cost", formatNumber(l.cost), algorithms.ParseWholeAmount)
}
