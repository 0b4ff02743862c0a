package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// A commit is safe once every node that could come to own its partition has it on disk, and
// those are at least two. They are this node, the replica, and a learner that has had its dump,
// which may be made the replica at any moment. One that has not will get the commit with it.

var (
	errNoReplica     = errors.New("the key's partition has no replica for now")
	errSlowReplica   = errors.New("the key's replica has not saved it in time")
	errPartitionLost = errors.New("the key's partition has failed over to another node")
)

// departure is how a partition last left this node.
type departure struct {
	// failedAt is when it last went without a handover, and handedAt when with one.
	failedAt, handedAt algorithms.Micros
	// successor was its replica at that handover, and has every commit from before.
	successor *feed
}

// noteDeparture is called with the feeds that a partition had, as a state takes it away.
func (all *feeds) noteDeparture(i int, next *State, old []*feed) {
	left, was, p := &all.departures[i], &all.state.Partitions[i], &next.Partitions[i]
	if !p.IsExact || p.Epoch != was.Epoch+1 || len(old) == 0 || old[0].Copy != was.Replica {
		left.failedAt = all.node.Now()
		return
	}
	left.handedAt = all.node.Now()
	left.successor = &feed{stream: old[0].stream, run: old[0].run, saved: old[0].saved, phase: phaseLive}
}

// AwaitSafe returns once commits that were made on this node are safe, or the context has ended.
func (n *Node) AwaitSafe(ctx context.Context, commits []changelog.Commit) {
	number := n.Log.Latest()
	for i := range commits {
		commits[i].Err = errSlowReplica
	}
	progress, isSettled := n.feeds.checkSafety(commits, number) // which sets the replicas to work
	err := n.Host.AwaitDurable(ctx, number)
	for err == nil && !isSettled && ctx.Err() == nil && n.running.Err() == nil {
		select {
		case <-progress:
		case <-ctx.Done():
		case <-n.running.Done():
		}
		progress, isSettled = n.feeds.checkSafety(commits, number)
	}
	for i := range commits {
		commits[i].Err = cmp.Or(err, commits[i].Err)
	}
}

// checkSafety clears the Err of each commit that the other nodes have saved, and asks them to
// save the rest. It says when to look again, and whether that would be in vain.
func (all *feeds) checkSafety(commits []changelog.Commit, number uint64) (progress <-chan struct{}, isSettled bool) {
	progress, isSettled = all.progress.wait(), true
	all.mu.Lock()
	defer all.mu.Unlock()
	for i := range commits {
		c := &commits[i]
		if c.Err != nil {
			c.Err = all.safetyOf(c, number)
		}
		isSettled = isSettled && (c.Err == nil || errors.Is(c.Err, errPartitionLost))
	}
	return progress, isSettled
}

func (all *feeds) safetyOf(c *changelog.Commit, number uint64) error {
	switch left := &all.departures[c.Stripe]; {
	case left.failedAt >= c.Time:
		return errPartitionLost
	case left.handedAt >= c.Time && all.state.roleOf(all.node.self, c.Stripe) == shards.Following:
		return all.saveAt(left.successor, number)
	case len(all.state.Members) == 1:
		return nil
	}
	err := errNoReplica
	for _, f := range all.byStripe[c.Stripe] { // the replica's is first
		switch {
		case f.Copy == all.state.Partitions[c.Stripe].Replica:
			err = all.saveAt(f, number)
		case f.wasLive:
			err = cmp.Or(err, all.saveAt(f, number))
		}
	}
	return err
}

// saveAt returns nil if a feed's node has the commits up to a number on disk, and else asks it to.
func (all *feeds) saveAt(f *feed, number uint64) error {
	switch s := f.stream; {
	case f.saved >= number:
		return nil
	case f.isBroken() || f.run != all.state.Members[s.member].Run:
		return errNoReplica
	default:
		s.saveWanted = max(s.saveWanted, number)
		if !s.isSaving && all.node.running.Err() == nil {
			s.isSaving = true
			all.node.workers.Go(func() { all.saveWhileWanted(s) })
		}
		return errSlowReplica
	}
}

// saveWhileWanted has a stream's node sync its disk, once for all who were waiting by then.
func (all *feeds) saveWhileWanted(s *stream) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for s.saveWanted > 0 && all.node.running.Err() == nil {
		all.saveOnce(s)
		all.progress.broadcast()
	}
	s.isSaving = false
}

// saveOnce gives up the lock while it waits.
func (all *feeds) saveOnce(s *stream) {
	n := all.node
	number, run := s.saveWanted, all.state.Members[s.member].Run
	s.saveWanted = 0
	all.mu.Unlock()
	n.Log.CutUpTo(number)
	all.mu.Lock()
	if all.latest < number { // the node is closing
		return
	}
	number = all.latest
	var feeds []*feed
	include := func(f *feed) {
		if f != nil && f.stream == s && f.run == run && f.phase == phaseLive {
			feeds = append(feeds, f)
		}
	}
	all.each(include)
	for i := range all.departures {
		include(all.departures[i].successor)
	}
	all.awaitStreams(feeds...)

	all.mu.Unlock()
	_, err := n.pool.call(n.running, s.member, kindPersist, codec.AppendWord(nil, run), 3*n.Lease)
	if err != nil {
		n.pause(retryPause)
	}
	all.mu.Lock()
	for _, f := range feeds {
		if err == nil && !f.isBroken() {
			f.saved = number
		}
	}
}
