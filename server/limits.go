package server

import "time"

// The bounds on a command's size are in package resp, those on keys and layers in
// package limiter, and those on scripts in package script.
const (
	// A connection's buffers start at idleBufferSize, grow to batchSize under
	// pipelining, and go back after timeouts.shrink without input.
	idleBufferSize = 1 << 10
	batchSize      = 64 << 10
	// While its replies cannot be sent, a connection may have ownReadAhead of
	// input waiting. Beyond that, all of them share sharedReadAhead.
	ownReadAhead    = 1 << 20
	sharedReadAhead = 64 << 20

	maxMultiSize  = 64 << 20
	maxNameSize   = 1 << 10 // of a client, or its library
	maxNamesAsked = 1024    // by one COMMAND or CONFIG GET
)

// timeouts are a server's, so that tests can shorten them.
type timeouts struct {
	// stall cuts off a client that takes this long to finish a command or send
	// batchSize more of it, or to take any of its replies.
	stall  time.Duration
	shrink time.Duration
	// writePatience is how long a write may block before input is read ahead.
	writePatience time.Duration
	// At shutdown a connection closes once it has been quiet for this long, or
	// at the next pause between batches after drain, and by force after abort.
	quiet, drain, abort time.Duration
	// linger is how long a client has to hang up after we have ended our side.
	linger time.Duration
	// policyPoll is how often the policies file is read.
	policyPoll time.Duration
}

var defaultTimeouts = timeouts{
	stall:         10 * time.Second,
	shrink:        2 * time.Second,
	writePatience: 200 * time.Millisecond,
	quiet:         50 * time.Millisecond,
	drain:         time.Second,
	linger:        time.Second,
	policyPoll:    250 * time.Millisecond,
	abort:         3 * time.Second,
}
