package cluster

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/changelog"
)

// stream is the records on their way to one node. One frame is out at a time, so
// they arrive in order. Its fields are under the lock of the feeds.
//
// A frame is the time, and then pieces: a partition, a token, whether to empty the
// partition first, and records. The reply has the partition and token of each piece that
// was dropped.
type stream struct {
	member       string
	queue, spare []byte
	// begun counts the frames that have been sent, and ended those that have been
	// acknowledged or have failed.
	begun, ended int
	// saveWanted, unless 0, is a commit that somebody waits for the node to have on disk.
	saveWanted uint64
	isSaving   bool
}

func (s *stream) add(f *feed, empties bool, records []byte) {
	if len(s.queue) == 0 {
		s.queue = codec.AppendWord(s.queue, 0)
	}
	s.queue = codec.AppendText(codec.AppendFlag(codec.AppendNumber(append(s.queue, f.Partition), f.Copy.Token), empties), records)
}

// send begins a frame, if there is anything for one and none is out.
func (all *feeds) send(s *stream) {
	n := all.node
	if len(s.queue) == 0 || s.begun > s.ended || n.running.Err() != nil {
		return
	}
	frame := s.queue
	s.queue, s.spare, s.begun = s.spare[:0], nil, s.begun+1
	codec.AppendWord(frame[:0], uint64(n.Now()))
	n.workers.Go(func() {
		const slowestRate = 10 << 20 // bytes a second
		dropped, err := n.pool.call(n.running, s.member, kindRecords, frame, n.Lease/2+time.Duration(len(frame))*time.Second/slowestRate)
		all.mu.Lock()
		defer all.mu.Unlock()
		s.ended++
		if cap(frame) <= changelog.MaxBacklog/4 {
			s.spare = frame
		}
		if err != nil {
			all.failStream(s, err)
		}
		all.breakDropped(s, dropped)
		all.send(s)
		all.progress.broadcast()
	})
}

func (all *feeds) breakDropped(s *stream, reply []byte) {
	for r := codec.NewReader(reply); r.More(); {
		partition, token := r.Byte(), uint64(r.Number())
		for _, f := range all.byStripe[partition] {
			if f.Copy == (Copy{s.member, token}) {
				f.markBroken()
			}
		}
	}
}

func (all *feeds) failStream(s *stream, cause error) {
	s.queue = nil
	all.each(func(f *feed) {
		if f.stream == s {
			f.markBroken()
		}
	})
	if n := all.node; n.running.Err() == nil && n.State().Members[s.member].isEligible() {
		n.Warn("cannot replicate to a node; its copies will be made afresh", slog.String("node", s.member), slog.String("reason", cause.Error()))
	}
}

// flush returns when the feeds' nodes have every commit so far, or the feeds are broken.
func (all *feeds) flush(feeds ...*feed) {
	all.node.Log.Cut()
	all.mu.Lock()
	defer all.mu.Unlock()
	all.awaitStreams(feeds...)
}

func (all *feeds) flushAll() { all.flush(all.matching(func(*feed) bool { return true })...) }

// awaitStreams gives up the lock while it waits.
func (all *feeds) awaitStreams(feeds ...*feed) {
	due := map[*stream]int{}
	for _, f := range feeds {
		all.send(f.stream)
		due[f.stream] = f.stream.begun + min(1, len(f.stream.queue))
	}
	for _, f := range feeds {
		for f.stream.ended < due[f.stream] && !f.isBroken() {
			progress := all.progress.wait()
			all.mu.Unlock()
			isRunning := all.node.waitFor(progress, time.Second)
			all.mu.Lock()
			if !isRunning {
				f.markBroken()
			}
		}
	}
}

var errSpentToken = errors.New("the token has been spent")

// receive applies a frame from a primary, and drops any piece under a token that has been spent.
func (n *Node) receive(frame []byte) (dropped []byte, err error) {
	if err := n.clockFault(); err != nil {
		return nil, err
	}
	r := codec.NewReader(frame)
	r.Word() // the sender's time, which only the last release reads
	for r.More() {
		partition, token, empties, records := r.Byte(), uint64(r.Number()), r.Flag(), r.Text()
		if err := cmp.Or(r.Err(), n.awaitIndex(token)); err != nil {
			return nil, err
		}
		switch err := n.follow(int(partition), Copy{n.Addr, token}, empties, records); {
		case errors.Is(err, errSpentToken):
			dropped = codec.AppendNumber(append(dropped, partition), token)
		case err != nil:
			return nil, err
		}
	}
	return dropped, r.Err()
}

func (n *Node) follow(partition int, c Copy, empties bool, records []byte) error {
	n.following.RLock()
	defer n.following.RUnlock()
	s := n.State()
	if !s.isCurrent(n.self) || s.Partitions == nil {
		return errBehind
	} else if p := &s.Partitions[partition]; p.Replica != c && p.Learner != c {
		return errSpentToken
	}
	if empties {
		n.Store.ClearStripe(partition)
	}
	now := n.Now() // and not the sender's, which if it were wrong would cut every life short
	return n.Store.Apply(records, now, now)
}
