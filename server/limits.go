package server

import "time"

// DefaultMaxClients is how many connections a server takes unless told otherwise.
const DefaultMaxClients = 10_000

// The bounds on a command's size are in package resp, and those on keys and
// layers in package limiter.
const (
	// A connection's buffers start at idleBufferSize, grow to batchSize under
	// pipelining, and go back after timeouts.shrink without input.
	idleBufferSize = 1 << 10
	batchSize      = 64 << 10
	// maxReadAhead is the input that all connections together may have waiting
	// while their replies cannot be sent.
	maxReadAhead = 64 << 20

	maxNameSize    = 1 << 10 // of a client, or its library
	maxPatternSize = 4 << 10
	maxScanCount   = 100_000 // a larger COUNT, which is only a hint, is read as this
	maxNamesAsked  = 1024    // by one COMMAND or CONFIG GET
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
}

var defaultTimeouts = timeouts{
	stall:         10 * time.Second,
	shrink:        2 * time.Second,
	writePatience: 200 * time.Millisecond,
	quiet:         50 * time.Millisecond,
	drain:         time.Second,
	abort:         3 * time.Second,
}
