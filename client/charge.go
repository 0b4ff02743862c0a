package client

import (
	"cmp"
	"crypto/rand"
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
	maxIDBytes  = 128
	defaultKeep = 10 * time.Minute
	maxKeep     = 7 * 24 * time.Hour
)

var errKeyTooLong = fmt.Errorf("rlserver: a key or subject may have at most %d bytes", maxKeyBytes)

// Charge is a cost against a key's limit, or against several. Its methods return
// changed copies.
type Charge struct {
	layers []layer
	at     time.Time
	// id is nil if there is none, so that an empty one can be refused.
	id        *string
	keep      time.Duration
	isDurable bool
	details
	place
}

type layer struct {
	key   string
	limit *Limit
	cost  float64
}

// For returns a charge of 1 against a key. Two limits need two keys.
func (l Limit) For(key string) Charge { return Charge{layers: []layer{{key, &l, 1}}} }

// All joins up to 16 charges on different keys, so that all are spent or none is. Each
// keeps its cost. None may be for a policy or a leaky bucket. The first id and place in line hold for all, and
// so do the longest Keep, and Durable.
func All(charges ...Charge) Charge {
	var all Charge
	for _, c := range charges {
		all.layers = append(all.layers, c.layers...)
		all.id, all.keep, all.isDurable = cmp.Or(all.id, c.id), max(all.keep, c.keep), all.isDurable || c.isDurable
		all.place = cmp.Or(all.place, c.place)
		if !c.isEmpty() {
			all.details = c.details
		}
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

// ID has the charge spent once, however often it is sent with this id of up to 128 bytes. A
// repeat gets the first decision. Whoever chooses ids can repeat one for free, so never take
// them from end users.
func (c Charge) ID(id string) Charge {
	c.id = &id
	return c
}

// Keep has the charge's id remembered for up to 7 days, in place of 10 minutes.
func (c Charge) Keep(d time.Duration) Charge {
	c.keep = d
	return c
}

// Durable has the server answer only once no crash, failover or eviction can forget the
// charge. [Options.Timeout] must allow for that.
func (c Charge) Durable() Charge {
	c.isDurable = true
	return c
}

// withID gives the charge a new id, unless it has one.
func (c Charge) withID() Charge {
	if c.id == nil {
		return c.ID(rand.Text())
	}
	return c
}

// only returns the charge's one layer, or nil if it has several or is for a policy.
func (c Charge) only() *layer {
	if len(c.layers) != 1 || c.isPolicy() {
		return nil
	}
	return &c.layers[0]
}

// forgottenAt returns the earliest that the server may forget the id of a charge sent now.
func (c Charge) forgottenAt() time.Time { return time.Now().Add(cmp.Or(c.keep, defaultKeep)) }

func (c Charge) isPolicy() bool { return len(c.layers) == 1 && c.layers[0].limit.isPolicy() }

func (c Charge) algorithm() algorithms.Algorithm {
	if l := c.only(); l != nil {
		return l.limit.rule.Algorithm
	}
	return 0
}

func (c Charge) isFree() bool {
	return !slices.ContainsFunc(c.layers, func(l layer) bool { return l.cost != 0 }) && !c.hasAmounts()
}

func (c Charge) check() error {
	if len(c.layers) == 0 || len(c.layers) > maxLayers {
		return fmt.Errorf("rlserver: a charge needs 1 to %d limits, not %d", maxLayers, len(c.layers))
	}
	if c.id != nil && (*c.id == "" || len(*c.id) > maxIDBytes) {
		return fmt.Errorf("rlserver: an id needs 1 to %d bytes, not %d", maxIDBytes, len(*c.id))
	}
	if c.keep != 0 && (c.keep < time.Millisecond || c.keep > maxKeep) {
		return fmt.Errorf("rlserver: invalid keep %s: expected from 1 ms to 7 days", c.keep)
	}
	if err := c.details.check(c.isPolicy()); err != nil {
		return err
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
