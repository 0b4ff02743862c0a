package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// details are what a charge can tell a policy, beyond its cost. The maps are copied, never changed.
type details struct {
	units       map[string]float64
	pers        map[string]string
	plan        string
	isAnonymous bool
}

func with[V float64 | string](old map[string]V, name string, value V) map[string]V {
	grown := map[string]V{}
	maps.Copy(grown, old)
	grown[name] = value
	return grown
}

// Unit sets the amount that a policy's limits with this unit are charged, such as a number of tokens.
func (c Charge) Unit(name string, amount float64) Charge {
	c.units = with(c.units, name, amount)
	return c
}

// Per sets the value that a policy's limits with this per are counted for, such as an API key.
func (c Charge) Per(name, value string) Charge {
	c.pers = with(c.pers, name, value)
	return c
}

// Plan has one of a policy's plans apply to the charge, unless the subject has one assigned. An empty name is none.
func (c Charge) Plan(name string) Charge {
	c.plan = name
	return c
}

// Anonymous says that a policy's subject is a client's address. That may have a port.
func (c Charge) Anonymous() Charge {
	c.isAnonymous = true
	return c
}

func (d *details) isEmpty() bool {
	return d.units == nil && d.pers == nil && d.plan == "" && !d.isAnonymous
}

func (d *details) hasAmounts() bool {
	for _, amount := range d.units {
		if amount != 0 {
			return true
		}
	}
	return false
}

func (d *details) check(isPolicy bool) error {
	if !isPolicy && !d.isEmpty() {
		return errors.New("rlserver: Unit, Per, Plan and Anonymous go only with a policy")
	}
	// The server would cut off a huge command, which must not pass for an outage.
	isTooLong := func(word string) bool { return len(word) > maxKeyBytes }
	if isTooLong(d.plan) || d.pers != nil && slices.ContainsFunc(slices.Collect(maps.Values(d.pers)), isTooLong) {
		return fmt.Errorf("rlserver: a plan or a per value may have at most %d bytes", maxKeyBytes)
	}
	for name, amount := range d.units {
		if _, err := parse("amount of "+name, formatNumber(amount), algorithms.ParseAmount); err != nil {
			return err
		}
	}
	return nil
}

// appendTo appends the options that spell the details.
func (d details) appendTo(args []any) []any {
	for _, name := range slices.Sorted(maps.Keys(d.units)) {
		args = append(args, "UNIT", name, formatNumber(d.units[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(d.pers)) {
		args = append(args, "PER", name, d.pers[name])
	}
	if d.plan != "" {
		args = append(args, "PLAN", d.plan)
	}
	if d.isAnonymous {
		args = append(args, "ANONYMOUS")
	}
	return args
}
