package command

import (
	"fmt"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// traffic counts calls and bytes, for INFO. The workspaces are spread over several, so that
// cores seldom share one.
type traffic struct {
	commands       []commandCounts // by the command's index
	received, sent atomic.Int64
	_              [64]byte
}

type commandCounts struct{ calls, micros, failures atomic.Int64 }

// allTraffic is a server's.
type allTraffic struct {
	parts [16]traffic
	taken atomic.Uint32
}

func (all *allTraffic) makeRoom(commands int) {
	for i := range all.parts {
		all.parts[i].commands = make([]commandCounts, commands)
	}
}

func (all *allTraffic) nextPart() *traffic {
	return &all.parts[all.taken.Add(1)%uint32(len(all.parts))]
}

func (all *allTraffic) sum(of func(*traffic) *atomic.Int64) (total int64) {
	for i := range all.parts {
		total += of(&all.parts[i]).Load()
	}
	return total
}

// callCounter counts a row of calls of one command, and only then touches what is shared.
type callCounter struct {
	*traffic
	cmd    *command
	calls  int64
	micros algorithms.Micros
}

func (c *callCounter) count(cmd *command) {
	if cmd != c.cmd {
		c.flush()
		c.cmd = cmd
	}
	c.calls++
}

func (c *callCounter) countFailure(cmd *command) { c.commands[cmd.index].failures.Add(1) }

func (c *callCounter) flush() {
	if c.calls > 0 {
		c.commands[c.cmd.index].calls.Add(c.calls)
	}
	if c.micros > 0 {
		c.commands[c.cmd.index].micros.Add(int64(c.micros))
	}
	c.calls, c.micros = 0, 0
}

func commandStatsInfo(s *Session) (fields []setting) {
	s.counter.flush()
	all := &s.service.traffic
	for i, cmd := range s.service.table.byIndex {
		calls := all.sum(func(t *traffic) *atomic.Int64 { return &t.commands[i].calls })
		micros := all.sum(func(t *traffic) *atomic.Int64 { return &t.commands[i].micros })
		failures := all.sum(func(t *traffic) *atomic.Int64 { return &t.commands[i].failures })
		if calls > 0 {
			fields = append(fields, setting{"cmdstat_" + cmd.name, fmt.Sprintf(
				"calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=0,failed_calls=%d", calls, micros, float64(micros)/float64(calls), failures,
			)})
		}
	}
	return fields
}
