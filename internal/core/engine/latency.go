package engine

import (
	"time"

	"github.com/rlserver/rlserver/internal/base/metrics"
)

// Protocol is how a call came to the server.
type Protocol int

// The protocols.
const (
	RESP Protocol = iota
	HTTP
	GRPC
	Protocols
)

// String returns the protocol as metrics name it.
func (p Protocol) String() string { return [Protocols]string{"resp", "http", "grpc"}[p] }

// ObserveLatency counts calls whose replies are ready, as having taken from the caller's Arrived until now.
// Only the node that a client came to does so, which takes in any wait for a commit or another node.
func (e *Engine) ObserveLatency(c *Caller, p Protocol, calls int) {
	took := time.Duration(max(0, e.Now()-c.Arrived)) * time.Microsecond
	e.latency[p].Observe(c.lane, took, calls)
}

// Latency returns what has been observed of one protocol.
func (e *Engine) Latency(p Protocol) *metrics.Latency { return &e.latency[p] }
