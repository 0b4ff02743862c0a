package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/shards"
)

const (
	// pumpInterval is the longest between two collections. The change log asks more
	// often, so this matters only when the disk stalls.
	pumpInterval = 45 * time.Millisecond
	// maxBacklog bounds the records that wait for the disk, for one other node, or
	// behind one dump. Past it, that copy is made afresh.
	maxBacklog = 32 << 20
)

// feeds takes the store's changes, and passes them to the change log and to the
// nodes that follow this one's partitions.
type feeds struct {
	node *Node
	// progress is signalled when a feed or a stream changes.
	progress signal

	mu       sync.Mutex
	byStripe [Partitions][]*feed
	streams  map[string]*stream
	pumped   time.Time
	// forLog is what the change log has yet to take.
	forLog    []byte
	isLogLost bool
}

// feed is the records of one partition, for one copy.
type feed struct {
	report
	stream *stream
	phase  phase
	// held is the changes since its dump began, which must come after that.
	held []byte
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

func (all *feeds) init(n *Node) { all.node, all.streams = n, map[string]*stream{} }

// adopt makes the feeds those that a state calls for, before its partitions are served.
func (all *feeds) adopt(s *State) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for i := range s.Partitions {
		p, old := &s.Partitions[i], all.byStripe[i]
		all.byStripe[i] = nil
		for _, c := range []Copy{p.Replica, p.Learner} {
			if c.Member != "" && s.roleOf(all.node.self, i) != shards.Following {
				f := all.feedFor(report{uint8(i), c}, p, old)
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
	all.progress.broadcast()
}

func (all *feeds) feedFor(r report, p *Partition, old []*feed) *feed {
	if i := slices.IndexFunc(old, func(f *feed) bool { return f.report == r }); i >= 0 {
		return old[i]
	}
	if all.streams[r.Copy.Member] == nil {
		all.streams[r.Copy.Member] = &stream{member: r.Copy.Member}
	}
	f := &feed{report: r, stream: all.streams[r.Copy.Member]}
	if r.Copy == p.Replica && p.IsExact {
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

func (all *feeds) pumpSteadily() {
	for wait := pumpInterval; all.node.pause(wait); {
		all.mu.Lock()
		if time.Since(all.pumped) >= pumpInterval {
			all.pump()
		}
		wait = time.Until(all.pumped.Add(pumpInterval))
		all.mu.Unlock()
	}
}

// pump collects every change. The lock must be held.
func (all *feeds) pump() {
	store := all.node.Store
	all.pumped = time.Now()
	for i, feeds := range &all.byStripe {
		if len(all.forLog) > maxBacklog {
			all.forLog, all.isLogLost = nil, true
		}
		start := len(all.forLog)
		for more := true; more; {
			all.forLog, more = store.Collect(i, all.forLog)
		}
		for _, f := range feeds {
			all.pass(f, all.forLog[start:])
		}
	}
	if store.LostChanges() {
		all.isLogLost = true
		all.each((*feed).markBroken)
		all.progress.broadcast()
	}
	for _, s := range all.streams {
		all.send(s)
	}
}

func (all *feeds) pass(f *feed, records []byte) {
	switch {
	case len(records) == 0 || f.phase == phaseWaiting || f.phase == phaseBroken:
	case len(f.held) > maxBacklog || len(f.stream.queue) > maxBacklog:
		f.markBroken()
		all.progress.broadcast()
	case f.phase == phaseDumping:
		f.held = append(f.held, records...)
	default:
		f.stream.add(f, false, records)
	}
}

// Changes is the store's changes as the change log needs them. In a cluster they
// come by way of the node, so that replicas do not wait for the disk.
type Changes struct{ feeds *feeds }

// Changes returns the source for the change log.
func (n *Node) Changes() Changes { return Changes{&n.feeds} }

// Collect gives every stripe's changes with the first's.
func (c Changes) Collect(stripe int, buf []byte) (records []byte, more bool) {
	if stripe != 0 {
		return buf, false
	}
	all := c.feeds
	all.mu.Lock()
	defer all.mu.Unlock()
	all.pump()
	buf = append(buf, all.forLog...)
	all.forLog = all.forLog[:0]
	if cap(all.forLog) > maxBacklog/4 {
		all.forLog = nil
	}
	return buf, false
}

// LostChanges reports whether any were dropped since its last call.
func (c Changes) LostChanges() (isLost bool) {
	c.feeds.mu.Lock()
	defer c.feeds.mu.Unlock()
	isLost, c.feeds.isLogLost = c.feeds.isLogLost, false
	return isLost
}
