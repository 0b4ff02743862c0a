package grammar

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/line"
)

// TicketOption takes a ticket and a time, for limiter.Options.SetTicket. Only the server adds it.
const TicketOption = "TICKET"

// MaxPause bounds that of a report.
const MaxPause = 7 * algorithms.Day

var (
	errQueue    = errors.New("expected a duration of at most 1h")
	errPriority = errors.New("expected a whole number from 0, which goes first, to 9")
	errWeight   = errors.New("expected a whole number from 1 to 1000")
	errName     = errors.New("expected 1 to 256 bytes")
	errPause    = errors.New("expected a duration of at most 7d")
)

func (o option) setInLine(options *limiter.Options, values [][]byte) (err error) {
	if options.Line == nil {
		options.Line = &limiter.LineOptions{Priority: limiter.DefaultPriority, Weight: 1}
	}
	l, value := options.Line, values[len(values)-1]
	switch o {
	case optionQueue, optionTicket:
		l.Queue, err = delayUpTo(value, limiter.MaxQueue, errQueue)
		l.Joins = l.Joins || o == optionQueue
	case optionPriority:
		l.Priority, err = numberIn(value, 0, line.Priorities-1, errPriority)
	case optionWeight:
		l.Weight, err = numberIn(value, 1, limiter.MaxWeight, errWeight)
	case optionShare:
		l.Share, err = value, checkName(value, limiter.MaxShareSize)
	case optionNotify:
		l.Notify, err = value, checkName(value, limiter.MaxChannelSize)
	}
	if o == optionTicket && err == nil {
		err = checkName(values[0], limiter.MaxIDSize)
		options.SetTicket(values[0], l.Queue)
	}
	if err != nil {
		return limiter.Invalid(o.String(), value, err)
	}
	return nil
}

func delayUpTo(word []byte, most algorithms.Micros, expected error) (algorithms.Micros, error) {
	d, err := algorithms.ParseDelay(word)
	if err != nil || d > most {
		return 0, expected
	}
	return d, nil
}

func numberIn(word []byte, least, most int, expected error) (int, error) {
	n, err := strconv.Atoi(string(word))
	if err != nil || n < least || n > most {
		return 0, expected
	}
	return n, nil
}

func checkName(word []byte, maxSize int) error {
	if len(word) == 0 || len(word) > maxSize {
		return errName
	}
	return nil
}

// checkLine refuses the options of a line that contradict others.
func (o option) checkLine(options *limiter.Options) error {
	const notQueued = optionPeek | optionAt | optionSettle | modeOptions&^optionUpTo
	switch needsQueue := o & (optionShare | optionWeight | optionNotify | optionTicket); {
	case !o.has(optionQueue) && needsQueue != 0:
		return fmt.Errorf("%s goes only with QUEUE", needsQueue)
	case !o.has(optionQueue):
	case o.has(notQueued):
		return fmt.Errorf("QUEUE does not go with %s", o&notQueued)
	case o.has(optionBlock) && o.has(optionNotify):
		return errors.New("BLOCK does not go with NOTIFY: its reply says that the turn has come")
	case !o.has(optionBlock) && options.NameInLine() == nil:
		return errors.New("QUEUE needs BLOCK, or an ID by which to ask again")
	case options.Keep != 0 && options.Keep < line.CollectWithin+algorithms.Second:
		return errors.New("QUEUE needs a KEEP of at least 3s, so that the turn can be collected")
	}
	return nil
}

func formatLine(l *limiter.LineOptions) []string {
	if l == nil {
		return nil
	}
	words := []string{optionPriority.String(), strconv.Itoa(l.Priority)}
	if l.Joins {
		words = append(words, optionQueue.String(), FormatDelay(l.Queue), optionWeight.String(), strconv.Itoa(l.Weight))
	}
	if l.Share != nil {
		words = append(words, optionShare.String(), string(l.Share))
	}
	if l.Notify != nil {
		words = append(words, optionNotify.String(), string(l.Notify))
	}
	return words
}

// FormatDelay writes one as an option takes it.
func FormatDelay(d algorithms.Micros) string { return inMs(d) + "ms" }

// Report is what the other side has said of a subject's limits.
type Report struct {
	Pause algorithms.Micros
	// Lefts name limits, with what is left of each.
	Lefts []Unit
	// Call has the per values and the plan that those are for.
	Call Call
}

// ReadReport reads "[PAUSE duration] [LEFT limit amount ...] [PER name value ...] [PLAN name] [ANONYMOUS]".
func ReadReport(args [][]byte) (r Report, isAnonymous bool, err error) {
	given, err := readOptions(nil, args, optionPause|optionLeft|optionPer|optionPlan|optionAnonymous, r.set)
	if err == nil && !given.has(optionPause|optionLeft) {
		err = errors.New("nothing is reported: give PAUSE, LEFT or both")
	}
	return r, given.has(optionAnonymous), err
}

func (r *Report) set(o option, values [][]byte) (err error) {
	switch {
	case o == optionPause:
		r.Pause, err = delayUpTo(values[0], MaxPause, errPause)
	case o != optionLeft:
		return r.Call.set(o, values)
	case len(r.Lefts) == limiter.MaxLayers:
		return fmt.Errorf("%s is given more than %d times", o, limiter.MaxLayers)
	default:
		left := Unit{Name: values[0]}
		left.Amount, err = algorithms.ParseAmount(values[1])
		r.Lefts = append(r.Lefts, left)
	}
	if err != nil {
		return limiter.Invalid(o.String(), values[len(values)-1], err)
	}
	return nil
}
