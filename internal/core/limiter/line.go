package limiter

import (
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// The bounds on a call's place in line, and what it has unless it says.
const (
	MaxQueue        = algorithms.Hour
	MaxWeight       = 1000
	MaxShareSize    = 256
	MaxChannelSize  = 256
	DefaultPriority = 5
)

// LineOptions say how a call stands to those that wait for the same limits.
type LineOptions struct {
	// Joins says that it waits too, for as long as Queue, if it cannot pass now.
	Joins            bool
	Queue            algorithms.Micros
	Priority, Weight int
	Share            []byte
	// Notify, unless nil, is the channel that is told of its turn.
	Notify []byte
	// IsIDMade says that the caller does not know the call's id.
	IsIDMade bool
}

// Joins reports whether the call would wait in line.
func (o *Options) Joins() bool { return o.Line != nil && o.Line.Joins }

// Priority returns the call's, given or not.
func (o *Options) Priority() int {
	if o.Line == nil {
		return DefaultPriority
	}
	return o.Line.Priority
}

// NameInLine returns the call's id or its holder, or nil.
func (o *Options) NameInLine() []byte {
	if o.ID != nil {
		return o.ID
	}
	return o.Holder
}

// TicketPrefix begins the channel of a call whose reply is held while it waits. No client gets such messages.
const TicketPrefix = "\x00"

// NeedsTicket reports whether the call asks for its reply to be held while it waits. Whoever
// holds that makes the call again and again, each time with SetTicket.
func (o *Options) NeedsTicket() bool {
	return o.Line != nil && o.Line.Joins && o.Block && o.Line.Notify == nil
}

// SetTicket has the call wait for so much longer. The ticket becomes its id, if it needs one.
func (o *Options) SetTicket(ticket []byte, left algorithms.Micros) {
	o.Line.Queue, o.Line.Notify = left, append([]byte(TicketPrefix), ticket...)
	if o.NameInLine() == nil {
		o.ID, o.Line.IsIDMade = ticket, true
	}
}

// MayMakeRoom reports whether the request could let a waiting call pass.
func (o *Options) MayMakeRoom() bool { return o.Settles || o.Mode == algorithms.Release || o.MayLift() }

// standsBack reports whether others are in line before the request, or its subject is paused.
func (r *Request) standsBack() bool { return r.YieldMs != 0 || r.isPaused() }

func (r *Request) isPaused() bool { return r.Policy != nil && r.Policy.PausedMs != 0 }

// mustYield reports whether the request would take what a line is waiting for.
func (e *evaluation) mustYield(limits []Layer) bool {
	r := e.request
	if r.alwaysPasses() || r.Mode == algorithms.Release {
		return false
	}
	if r.Holder != nil { // a renewal takes nothing
		e.decideLayer(&limits[0], algorithms.Amount{}, &algorithms.Call{Mode: algorithms.Release, Holder: r.Holder, Peek: true})
		return limits[0].Granted == 0
	}
	return slices.ContainsFunc(limits, func(l Layer) bool { return l.Cost != algorithms.Amount{} })
}

// yield denies the request, whatever its limits say.
func (e *evaluation) yield(limits []Layer) {
	e.lookAt(limits)
	e.bind(limits)
	if e.result.Granted > 0 {
		e.result.WaitMs = 0
		e.overrule(e.request.YieldMs)
	} else {
		e.result.waitAtLeast(e.request.YieldMs)
	}
}

// overrule answers that nothing is left for a while. As under a ban, it names none of a policy's limits.
func (e *evaluation) overrule(ms int64) {
	result := e.result
	result.Granted, result.Remaining, result.ResetMs = 0, 0, max(result.ResetMs, ms)
	result.waitAtLeast(ms)
	if e.request.Policy != nil {
		result.Position, result.Cause = 0, 0
	}
}

func (r *Result) waitAtLeast(ms int64) {
	if r.WaitMs != algorithms.Never {
		r.WaitMs = max(r.WaitMs, ms)
	}
}

// Size returns the largest part that a request which has been decided takes of any limit but a concurrent one.
func (r *Request) Size() (size float64) {
	for i := range r.limits() {
		if layer := &r.Layers[i]; !layer.isPlace() {
			size = max(size, (float64(layer.Cost.Floor())+float64(layer.Cost.Billionths())/1e9)/float64(max(1, layer.Limit)))
		}
	}
	return cmp.Or(min(size, 1), 1/float64(max(1, r.Layers[0].Limit)))
}
