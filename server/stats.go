package server

import (
	"sync/atomic"
)

// tally is what a connection has done since it last reported.
type tally struct{ commands, allowed, denied int64 }

// stats are the counters behind INFO. Connections add to them once a batch, in
// separate lanes, so that cores do not fight over one cache line.
type stats struct {
	lanes [32]struct {
		commands, allowed, denied atomic.Int64
		_                         [104]byte
	}
	rejected, blocked, undeclared atomic.Int64
}

// report adds a connection's tally, and clears it.
func (s *stats) report(connID int64, t *tally) {
	lane := &s.lanes[connID%int64(len(s.lanes))]
	lane.commands.Add(t.commands)
	lane.allowed.Add(t.allowed)
	lane.denied.Add(t.denied)
	*t = tally{}
}

func (s *stats) total() (t tally) {
	for i := range s.lanes {
		t.commands += s.lanes[i].commands.Load()
		t.allowed += s.lanes[i].allowed.Load()
		t.denied += s.lanes[i].denied.Load()
	}
	return t
}
