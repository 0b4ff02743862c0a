package limiter

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/usertext"
)

// option is a set of options, one bit each.
type option uint16

const (
	optionPeek option = 1 << iota
	optionAt
	optionMaxWait
	optionBlock
	optionForce
	optionRefund
	optionUpTo
	optionFromFirst
	optionAnonymous

	limitOptions = optionAnonymous - 1
	// modeOptions each say what to do with the cost, so there can be only one.
	modeOptions  = optionMaxWait | optionForce | optionRefund | optionUpTo
	valueOptions = optionAt | optionMaxWait | optionRefund
)

var optionNames = [...]string{"PEEK", "AT", "MAXWAIT", "BLOCK", "FORCE", "REFUND", "UPTO", "FROMFIRST", "ANONYMOUS"}

// String lists the options in the set.
func (o option) String() string {
	var names []string
	for i, name := range optionNames {
		if o&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// optionNamed returns 0 for a word that is no option.
func optionNamed(word []byte) option {
	if startsWithLetter(word) {
		for i, name := range &optionNames {
			if usertext.Is(word, name) {
				return 1 << i
			}
		}
	}
	return 0
}

func (r *Request) has(o option) bool { return r.options&o != 0 }

// parseOptions reads the rest of a request, which may hold the accepted options.
func (r *Request) parseOptions(args [][]byte, accepted option) error {
	if len(args) == 0 {
		return nil
	}
	for ; len(args) > 0; args = args[1:] {
		o := optionNamed(args[0]) & accepted
		switch {
		case o == 0:
			return fmt.Errorf("unknown option %s: expected %s", usertext.Quote(args[0]), accepted)
		case r.has(o):
			return fmt.Errorf("%s is given twice", o)
		case o&valueOptions != 0 && len(args) == 1:
			return fmt.Errorf("%s needs a value after it", o)
		case o&valueOptions != 0:
			args = args[1:]
		}
		if err := r.setOption(o, args[0]); err != nil {
			return err
		}
	}
	if err := r.checkCombination(); err != nil || r.isCheck {
		return err
	}
	return r.checkFit()
}

func (r *Request) setOption(o option, value []byte) (err error) {
	r.options |= o
	switch call := &r.call; o {
	case optionAt:
		call.Now, err = algorithms.ParseTime(value)
	case optionMaxWait:
		call.Mode = algorithms.Reserve
		call.MaxWait, err = algorithms.ParseDelay(value)
	case optionForce:
		call.Mode = algorithms.Force
	case optionRefund:
		call.Mode = algorithms.Refund
		call.Age, err = algorithms.ParseDelay(value)
	case optionUpTo:
		call.Mode = algorithms.UpTo
	case optionFromFirst:
		if len(r.layers) > 1 {
			return errors.New("FROMFIRST belongs to a layer: put it after that layer's window and cost")
		}
		return setFromFirst(&r.layers[0].rule)
	}
	if err != nil {
		return invalid(o.String(), value, err)
	}
	return nil
}

// checkCombination refuses options that contradict each other.
func (r *Request) checkCombination() error {
	const writing = optionBlock | optionForce | optionRefund | optionUpTo
	switch {
	case bits.OnesCount16(uint16(r.options&modeOptions)) > 1:
		return fmt.Errorf("only one of %s may be given", r.options&modeOptions)
	case r.has(optionPeek) && r.has(writing):
		return fmt.Errorf("PEEK does not go with %s", r.options&writing)
	case r.has(optionBlock) && !r.has(optionMaxWait):
		return errors.New("BLOCK needs MAXWAIT, to bound the wait")
	case r.has(optionBlock) && r.has(optionAt):
		return errors.New("BLOCK does not go with AT: it waits in real time")
	}
	return nil
}

// checkFit refuses options that do not suit the layers.
func (r *Request) checkFit() error {
	switch first := &r.layers[0]; {
	case len(r.layers) > 1 && r.has(optionMaxWait|optionUpTo):
		return fmt.Errorf("%s works with one layer only", r.options&modeOptions)
	case r.has(optionMaxWait) && !first.rule.Algorithm.IsBucket():
		return errors.New("MAXWAIT goes only with TOKEN and LEAKY: a window keeps no queue")
	case r.has(optionUpTo) && (!first.cost.IsWhole() || first.cost.Floor() < 1):
		return invalid("cost", []byte(first.cost.String()), errors.New("UPTO needs a whole number, at least 1"))
	}
	return nil
}
