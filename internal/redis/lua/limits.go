package lua

import "errors"

// The bounds on a program, and on one run of it.
const (
	MaxStringSize = 4 << 20
	MaxNesting    = 1000 // of syntax, of JSON, or of a pattern's backtracking

	maxCaptured   = 255 // outer locals that one function uses
	maxCalls      = 20_000
	maxHeight     = 400_000 // levels of syntax in all the calls under way, each a frame of Go's stack
	maxStackSlots = 256 << 10
	maxResults    = 8000 // of unpack or string.byte, as in Redis
	maxMemory     = 256 << 20
)

// Why a run is stopped.
var (
	ErrStringSize = limitError("it made a string of over 4 MiB")
	ErrStack      = limitError("stack overflow, past 20000 nested calls or the room for them")
	ErrNesting    = limitError("its reply or a pattern is nested over 1000 deep")
	ErrMemory     = limitError("it took over 256 MiB of memory")
)

// LimitError says that a run has passed a bound.
type LimitError struct{ Cause error }

func limitError(text string) error { return LimitError{errors.New(text)} }

func (e LimitError) Error() string {
	return "the script was stopped and its writes undone: " + e.Cause.Error()
}

func (e LimitError) Unwrap() error { return e.Cause }

// A step is about the work of one operator, or a few nanoseconds. Other work is priced in steps.
const (
	ItemSteps    = 4 // for an element that a library function handles
	BytesPerStep = 8 // of text that is copied
	formatSteps  = 24
	throwSteps   = 400
	// PollInterval is the steps between two polls.
	PollInterval = 1 << 15
)

// Spend counts steps, and stops the run if a poll says so.
func (m *Machine) Spend(steps int) {
	m.fuel -= steps
	if m.fuel < 0 {
		m.refuel()
	}
}

func (m *Machine) refuel() {
	m.steps, m.fuel = m.Steps(), PollInterval
	if err := m.Host.Poll(); err != nil {
		m.Stop(err)
	}
}

// PollSooner comes after work whose cost is unknown. A few of them bring on a poll.
func (m *Machine) PollSooner() {
	const share = PollInterval / 4
	m.steps -= share
	m.Spend(share)
}

// Steps returns how many the run has taken.
func (m *Machine) Steps() int64 { return m.steps + int64(PollInterval-m.fuel) }
