package server

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rlserver/rlserver/algorithms"
)

type outcome int

const (
	allowed outcome = iota
	denied
	outcomes
)

var outcomeNames = [outcomes]string{"allowed", "denied"}

// tally is what a connection has done since it last reported.
type tally struct {
	commands int64
	// wouldDeny counts those of the allowed that a shadow policy would have denied.
	wouldDeny int64
	decisions [algorithms.Lease + 1][outcomes]int64
}

func outcomeOf(granted int64) outcome {
	if granted == 0 {
		return denied
	}
	return allowed
}

func (t *tally) count(o outcome) (n int64) {
	for _, decisions := range &t.decisions {
		n += decisions[o]
	}
	return n
}

// stats are the counters behind INFO and the metrics. Connections add to them once
// a batch, in separate lanes, so that cores do not fight over one cache line.
type stats struct {
	lanes [32]struct {
		commands, wouldDeny atomic.Int64
		decisions           [algorithms.Lease + 1][outcomes]atomic.Int64
		_                   [64]byte
	}
	rejected, blocked, undeclared, failedLogins atomic.Int64
	latency                                     prometheus.Histogram
}

func newStats() *stats {
	return &stats{latency: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "rlserver_decision_duration_seconds",
		Help:    "Time inside the server, for a sample of the decisions.",
		Buckets: prometheus.ExponentialBuckets(250e-9, 4, 12),
	})}
}

// report adds a connection's tally, and clears it.
func (s *stats) report(connID int64, t *tally) {
	if *t == (tally{}) {
		return
	}
	lane := &s.lanes[connID%int64(len(s.lanes))]
	if lane.commands.Add(t.commands); t.wouldDeny > 0 {
		lane.wouldDeny.Add(t.wouldDeny)
	}
	for a := range t.decisions {
		for o, n := range t.decisions[a] {
			if n > 0 {
				lane.decisions[a][o].Add(n)
			}
		}
	}
	*t = tally{}
}

func (s *stats) total() (t tally) {
	for i := range s.lanes {
		t.commands += s.lanes[i].commands.Load()
		t.wouldDeny += s.lanes[i].wouldDeny.Load()
		for a := range t.decisions {
			for o := range outcomes {
				t.decisions[a][o] += s.lanes[i].decisions[a][o].Load()
			}
		}
	}
	return t
}
