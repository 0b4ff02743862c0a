package grammar

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// MaxPerSize bounds the value of a PER.
const MaxPerSize = 1024

var errPerSize = errors.New("a value is 1 to 1024 bytes")

// Call is what a check says of itself, for a policy to turn into layers. One that is used
// again keeps its memory.
type Call struct {
	Cost  algorithms.Amount
	Units []Unit
	Pers  []Per
	// Plan is nil if none is named.
	Plan []byte
	// LeavesOut skips each limit whose unit, value or id the call lacks, which is otherwise an error.
	LeavesOut bool
}

// Unit is what a call uses of something that has limits of its own, such as tokens.
type Unit struct {
	Name   []byte
	Amount algorithms.Amount
}

// Per picks out a part of the subject, such as one of its API keys.
type Per struct{ Name, Value []byte }

// Check reads "[cost] [option ...]", for limits that come from a policy.
func Check(call *Call, options *limiter.Options, args [][]byte) (isAnonymous bool, err error) {
	call.Cost = algorithms.Units(1)
	if len(args) > 0 && !isKeyword(args[0]) {
		call.Cost, err = algorithms.ParseAmount(args[0])
		if err != nil {
			return false, costError(args[0], err, checkOptions)
		}
		args = args[1:]
	}
	return call.read(options, args, checkOptions)
}

// Look reads the options of RL.INSPECT: "[PER name value ...] [PLAN name] [ANONYMOUS]".
func Look(call *Call, args [][]byte) (isAnonymous bool, err error) {
	return call.read(nil, args, optionAnonymous|optionPer|optionPlan)
}

// Reset reads those of RL.RESET: "[PER name value ...] [ANONYMOUS]".
func Reset(call *Call, args [][]byte) (isAnonymous bool, err error) {
	return call.read(nil, args, optionAnonymous|optionPer)
}

func (c *Call) read(options *limiter.Options, args [][]byte, accepted option) (isAnonymous bool, err error) {
	c.Units, c.Pers, c.Plan = c.Units[:0], c.Pers[:0], nil
	if len(args) == 0 {
		return false, nil
	}
	given, err := readOptions(options, args, accepted, c.set)
	return given.has(optionAnonymous), err
}

func (c *Call) set(o option, values [][]byte) error {
	switch {
	case o == optionPlan:
		c.Plan = values[0]
	case o == optionUnit && len(c.Units) == limiter.MaxLayers, o == optionPer && len(c.Pers) == limiter.MaxLayers:
		return fmt.Errorf("%s is given more than %d times", o, limiter.MaxLayers)
	case o == optionUnit && slices.ContainsFunc(c.Units, func(u Unit) bool { return bytes.Equal(u.Name, values[0]) }),
		o == optionPer && slices.ContainsFunc(c.Pers, func(p Per) bool { return bytes.Equal(p.Name, values[0]) }):
		return fmt.Errorf("%s %s is given twice", o, usertext.Quote(values[0]))
	case o == optionUnit:
		amount, err := algorithms.ParseAmount(values[1])
		if err != nil {
			return limiter.Invalid("amount of "+usertext.Escape(values[0]), values[1], err)
		}
		c.Units = append(c.Units, Unit{values[0], amount})
	case o == optionPer && (len(values[1]) == 0 || len(values[1]) > MaxPerSize):
		return limiter.Invalid("PER "+usertext.Escape(values[0]), values[1], errPerSize)
	case o == optionPer:
		c.Pers = append(c.Pers, Per{values[0], values[1]})
	}
	return nil
}

// AmountOf returns 0 and false for a unit that the call lacks.
func (c *Call) AmountOf(unit string) (algorithms.Amount, bool) {
	for i := range c.Units {
		if string(c.Units[i].Name) == unit {
			return c.Units[i].Amount, true
		}
	}
	return algorithms.Amount{}, false
}

// ValueOf returns nil for a PER that the call lacks.
func (c *Call) ValueOf(per string) []byte {
	for i := range c.Pers {
		if string(c.Pers[i].Name) == per {
			return c.Pers[i].Value
		}
	}
	return nil
}
