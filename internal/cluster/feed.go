package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// cutInterval is the longest between two batches, whether or not the disk asks for one.
const cutInterval = 45 * time.Millisecond

// feeds follows the change log, and passes it on to the nodes that follow this one's
// partitions. Each gets a partition's part of a batch whole, and so whole commits.
type feeds struct {
	node *Node
	// progress is signalled when a feed or a stream changes.
	progress signal

	mu       sync.Mutex
	byStripe [Partitions][]*feed
	streams  map[string]*stream
	// state is the one that they are for, and latest the number of the last batch.
	state      *State
	latest     uint64
	departures [Partitions]departure
}

// feed is the records of one partition, for one copy.
type feed struct {
	report
	stream *stream
	phase  phase
	// held is the changes since its dump began, which must come after that.
	held    []byte
	wasLive bool
	// run is that of its node, which has the commits up to saved on disk.
	run, saved uint64
}

type phase uint8

const (
	phaseWaiting phase = iota // for its dump
	phaseDumping
	phaseLive
	phaseBroken
)

func (f *feed) isBroken() bool { return f.phase == phaseBroken }

func (f *feed) markBroken() { f.phase, f.held = phaseBroken, nil }

func (all *feeds) init(n *Node) {
	all.node, all.streams, all.state = n, map[string]*stream{}, new(State)
}

// adopt makes the feeds those that a state calls for, before its partitions are served.
func (all *feeds) adopt(s *State) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for i := range s.Partitions {
		p, old := &s.Partitions[i], all.byStripe[i]
		all.byStripe[i] = nil
		if all.state.roleOf(all.node.self, i) != shards.Following && s.roleOf(all.node.self, i) == shards.Following {
			all.noteDeparture(i, s, old)
		}
		for _, c := range []Copy{p.Replica, p.Learner} {
			if c.Member != "" && s.roleOf(all.node.self, i) != shards.Following {
				f := all.feedFor(report{uint8(i), c}, s, old)
				all.byStripe[i] = append(all.byStripe[i], f)
				if !s.Members[c.Member].IsUp {
					f.markBroken()
				}
			}
		}
		for _, f := range old {
			if !slices.Contains(all.byStripe[i], f) {
				f.markBroken()
			}
		}
	}
	all.state = s
	all.progress.broadcast()
}

func (all *feeds) feedFor(r report, s *State, old []*feed) *feed {
	if i := slices.IndexFunc(old, func(f *feed) bool { return f.report == r }); i >= 0 {
		return old[i]
	}
	if all.streams[r.Copy.Member] == nil {
		all.streams[r.Copy.Member] = &stream{member: r.Copy.Member}
	}
	f := &feed{report: r, stream: all.streams[r.Copy.Member], run: s.Members[r.Copy.Member].Run}
	if p := &s.Partitions[r.Partition]; r.Copy == p.Replica && p.IsExact {
		f.phase = phaseLive
	} else if r.Copy == p.Replica {
		f.markBroken()
	}
	return f
}

// matching returns the feeds that meet a condition.
func (all *feeds) matching(isMatch func(*feed) bool) (found []*feed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.each(func(f *feed) {
		if isMatch(f) {
			found = append(found, f)
		}
	})
	return found
}

func (all *feeds) reports(isMatch func(*feed) bool) (reports []report) {
	for _, f := range all.matching(isMatch) {
		reports = append(reports, f.report)
	}
	return reports
}

func (all *feeds) each(visit func(*feed)) {
	for _, feeds := range &all.byStripe {
		for _, f := range feeds {
			visit(f)
		}
	}
}

func (all *feeds) cutSteadily() {
	for wait := cutInterval; all.node.pause(wait); {
		wait = all.node.Log.CutUnlessWithin(cutInterval)
	}
}

// take is the subscriber to the change log.
func (all *feeds) take(b *changelog.Batch) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.latest = b.Number
	if b.IsIncomplete {
		all.each((*feed).markBroken)
		all.progress.broadcast()
	}
	for i, feeds := range &all.byStripe {
		for _, f := range feeds {
			all.pass(f, b.Of(i, i+1))
		}
	}
	for _, s := range all.streams {
		all.send(s)
	}
}

func (all *feeds) pass(f *feed, records []byte) {
	switch {
	case len(records) == 0 || f.phase == phaseWaiting || f.phase == phaseBroken:
	case len(f.held) > changelog.MaxBacklog || len(f.stream.queue) > changelog.MaxBacklog:
		f.markBroken()
		all.progress.broadcast()
	case f.phase == phaseDumping:
		f.held = append(f.held, records...)
	default:
		f.stream.add(f, false, records)
	}
}
