package command

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
)

const (
	errTimeoutSyntax   resp.Error = "ERR timeout is not an integer or out of range"
	errTimeoutNegative resp.Error = "ERR timeout is negative"
)

// probeCommands are what clients and exporters ask of a Redis. They get the answers of a
// primary that has no replicas, and whose latency monitor is off.
func probeCommands() []*command {
	none := func(s *Session, _ [][]byte) error { s.out.Array(0); return nil }
	return inGroup("server", []*command{
		{name: "role", arity: 1, flags: flagNoScript | flagFast, run: role, summary: "Says that the server is a primary."},
		{name: "wait", arity: 3, run: wait, usage: "numreplicas timeout", summary: "Gives 0, as no Redis replica follows the server. See DURABLE."},
		{name: "latency", arity: -2, flags: flagNoScript, summary: "Reports no events. See SLOWLOG, and the metrics.", subcommands: []*command{
			{name: "latest", arity: 2, run: none, summary: "Gives no events."},
			{name: "history", arity: 3, run: none, usage: "event", summary: "Gives no samples."},
			{name: "histogram", arity: -2, run: func(s *Session, _ [][]byte) error { s.out.Map(0); return nil }, usage: "[command ...]", summary: "Gives no histograms."},
			{name: "reset", arity: -2, run: func(s *Session, _ [][]byte) error { s.out.Int(0); return nil }, usage: "[event ...]", summary: "Gives 0."},
		}},
	})
}

func role(s *Session, _ [][]byte) error {
	s.out.Array(3)
	s.out.String("master")
	s.out.Int(0)
	s.out.Array(0)
	return nil
}

// wait takes the whole timeout if it is asked for a replica, as a Redis with none does.
func wait(s *Session, args [][]byte) error {
	const longestMs = int64(algorithms.Day / algorithms.Millisecond)
	replicas, err := resp.ParseInt(args[0])
	if err != nil {
		return err
	}
	timeoutMs, err := resp.ParseInt(args[1])
	switch {
	case err != nil:
		return errTimeoutSyntax
	case timeoutMs < 0:
		return errTimeoutNegative
	case timeoutMs == 0 || timeoutMs > longestMs:
		timeoutMs = longestMs
	}
	if replicas > 0 && !s.inTransaction() {
		s.held = heldReply{s.out.Len(), s.caller.Now + algorithms.Micros(timeoutMs)*algorithms.Millisecond}
	}
	s.out.Int(0)
	return nil
}
