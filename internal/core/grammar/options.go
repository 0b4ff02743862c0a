package grammar

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// option is a set of options, one bit each.
type option uint32

const (
	optionPeek option = 1 << iota
	optionAt
	optionMaxWait
	optionBlock
	optionForce
	optionRefund
	optionUpTo
	optionAtLeast
	optionID
	optionKeep
	optionSettle
	optionDurable
	optionVerbose
	optionQueue
	optionPriority
	optionShare
	optionWeight
	optionNotify
	optionTicket
	optionFromFirst
	optionAnonymous
	optionUnit
	optionPer
	optionPlan
	optionHeaders
	optionPause
	optionLeft

	limitOptions = optionAnonymous - 1
	checkOptions = limitOptions&^(optionMaxWait|optionUpTo|optionFromFirst) | callOptions | optionHeaders
	// callOptions go into a Call.
	callOptions = optionAnonymous | optionUnit | optionPer | optionPlan
	// pairOptions take a name and a value, and may be given once for each name.
	pairOptions = optionUnit | optionPer | optionLeft | optionTicket
	lineOptions = optionQueue | optionPriority | optionShare | optionWeight | optionNotify | optionTicket
	// modeOptions each say what to do with the cost, so there can be only one.
	modeOptions  = optionMaxWait | optionForce | optionRefund | optionUpTo | optionAtLeast
	valueOptions = optionAt | optionMaxWait | optionRefund | optionID | optionKeep | optionSettle | optionPlan | optionPause | lineOptions
)

var optionNames = [...]string{
	"PEEK", "AT", "MAXWAIT", "BLOCK", "FORCE", "REFUND", "UPTO", "ATLEAST", "ID", "KEEP", "SETTLE", "DURABLE", "VERBOSE",
	"QUEUE", "PRIORITY", "SHARE", "WEIGHT", "NOTIFY", TicketOption, "FROMFIRST", "ANONYMOUS", "UNIT", "PER", "PLAN", "HEADERS", "PAUSE", "LEFT",
}

var (
	errIDSize = errors.New("an id is 1 to 128 bytes")
	errKeep   = errors.New("expected a duration from 1ms to 7d")
)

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

// optionsOfSize has those whose names have each number of letters.
var optionsOfSize = func() (sets [16]option) {
	for i, name := range optionNames {
		sets[len(name)] |= 1 << i
	}
	return sets
}()

// optionNamed returns 0 for a word that is no option.
func optionNamed(word []byte) option {
	for rest := optionsOfSize[len(word)%len(optionsOfSize)]; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros32(uint32(rest)); usertext.Is(word, optionNames[i]) {
			return 1 << i
		}
	}
	return 0
}

func (o option) has(some option) bool { return o&some != 0 }

// parseOptions reads the rest of a request, which may hold the accepted options. The
// numbers are those of the last layer's rule.
func parseOptions(r *limiter.Request, args [][]byte, accepted option, numbers [][]byte) error {
	if len(args) == 0 {
		return nil
	}
	given, err := readOptions(&r.Options, args, accepted, func(option, [][]byte) error {
		if len(r.Layers) > 1 {
			return errors.New("FROMFIRST belongs to a layer: put it after that layer's window and cost")
		}
		return countFromFirst(&r.Layers[0], numbers)
	})
	if err != nil {
		return err
	}
	return given.checkFit(r.Layers)
}

// readOptions sets the options that are given, and returns which they are. It leaves to other
// those that are not in limiter.Options.
func readOptions(options *limiter.Options, args [][]byte, accepted option, other func(o option, values [][]byte) error) (given option, err error) {
	for len(args) > 0 {
		o, values := optionNamed(args[0])&accepted, 0
		switch {
		case o == 0:
			return 0, fmt.Errorf("unknown option %s: expected %s", usertext.Quote(args[0]), accepted&^optionTicket)
		case o.has(pairOptions) && len(args) < 3:
			return 0, fmt.Errorf("%s needs a name and a value after it", o)
		case o.has(pairOptions):
			values = 2
		case given.has(o):
			return 0, fmt.Errorf("%s is given twice", o)
		case o.has(valueOptions) && len(args) == 1:
			return 0, fmt.Errorf("%s needs a value after it", o)
		case o.has(valueOptions):
			values = 1
		}
		switch {
		case o.has(optionFromFirst | callOptions | optionPause | optionLeft):
			err = other(o, args[1:1+values])
		case o.has(lineOptions):
			err = o.setInLine(options, args[1:1+values])
		default:
			err = o.set(options, args[values])
		}
		if err != nil {
			return 0, err
		}
		given, args = given|o, args[1+values:]
	}
	if given.has(lineOptions) {
		err = given.checkLine(options)
	}
	return given, cmp.Or(err, given.checkCombination())
}

func (o option) set(options *limiter.Options, value []byte) (err error) {
	switch o {
	case optionPeek:
		options.Peek = true
	case optionBlock:
		options.Block = true
	case optionAt:
		options.HasAt = true
		options.At, err = algorithms.ParseTime(value)
	case optionMaxWait:
		options.Mode = algorithms.Reserve
		options.MaxWait, err = algorithms.ParseDelay(value)
	case optionForce:
		options.Mode = algorithms.Force
	case optionRefund:
		options.Mode = algorithms.Refund
		options.Age, err = algorithms.ParseDelay(value)
	case optionUpTo:
		options.Mode = algorithms.UpTo
	case optionAtLeast:
		options.Mode = algorithms.AtLeast
	case optionID, optionSettle:
		options.ID, options.Settles = value, o == optionSettle
		if len(value) == 0 || len(value) > limiter.MaxIDSize {
			err = errIDSize
		}
	case optionKeep:
		options.Keep, err = algorithms.ParseDuration(value)
		if err != nil || options.Keep > limiter.MaxKeep {
			err = errKeep
		}
	case optionDurable:
		options.Durable = true
	case optionVerbose:
		options.IsVerbose, options.ForHeaders = true, true
	case optionHeaders:
		options.ForHeaders = true
	}
	if err != nil {
		return limiter.Invalid(o.String(), value, err)
	}
	return nil
}

// checkCombination refuses options that contradict each other.
func (o option) checkCombination() error {
	const (
		writing    = optionBlock | modeOptions&^optionMaxWait | optionID | optionSettle | optionDurable
		notSettled = optionID | optionRefund | optionAtLeast
	)
	switch {
	case bits.OnesCount32(uint32(o&modeOptions)) > 1:
		return fmt.Errorf("only one of %s may be given", o&modeOptions)
	case o.has(optionPeek) && o.has(writing):
		return fmt.Errorf("PEEK does not go with %s", o&writing)
	case o.has(optionSettle) && o.has(notSettled):
		return fmt.Errorf("SETTLE does not go with %s", o&notSettled)
	case o.has(optionKeep) && !o.has(optionID|optionSettle):
		return errors.New("KEEP needs an ID to keep")
	case o.has(optionBlock) && !o.has(optionMaxWait|optionQueue):
		return errors.New("BLOCK needs QUEUE or MAXWAIT, to bound the wait")
	case o.has(optionBlock) && o.has(optionAt):
		return errors.New("BLOCK does not go with AT: it waits in real time")
	}
	return nil
}

// checkFit refuses options that do not suit the layers.
func (o option) checkFit(layers []limiter.Layer) error {
	switch first := &layers[0]; {
	case len(layers) > 1 && o.has(optionMaxWait|optionUpTo):
		return fmt.Errorf("%s works with one layer only", o&modeOptions)
	case o.has(optionMaxWait) && !first.Rule.Algorithm.IsBucket():
		return errors.New("MAXWAIT goes only with TOKEN and LEAKY: a window keeps no queue")
	case o.has(optionUpTo) && !o.has(optionSettle) && (!first.Cost.IsWhole() || first.Cost.Floor() < 1):
		return limiter.Invalid("cost", []byte(first.Cost.String()), errors.New("UPTO needs a whole number, at least 1"))
	}
	return nil
}
