package cluster

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// A node says hello, renews its lease and takes records only while most of the nodes that answer it agree with
// its time. Otherwise it would expire their ids, and book charges on the wrong days.

// maxClockGap is how far apart two nodes' times may be, for them to agree.
const maxClockGap = 10 * time.Second

var errClockUnchecked = errors.New("no other node has yet confirmed this node's clock")

// clockError is why a node takes no part.
type clockError struct{ aheadBy time.Duration }

func (e clockError) Error() string {
	direction := "ahead of"
	if e.aheadBy < 0 {
		direction = "behind"
	}
	return fmt.Sprintf("this node's clock is %s %s the other nodes', so it holds no keys until that is put right", e.aheadBy.Abs().Round(time.Second), direction)
}

func (clockError) Is(target error) bool { return target == ErrNoQuorum }

// clockVerdict is the outcome of the last comparison, and when that began by both of the node's clocks.
type clockVerdict struct {
	err      error
	at       algorithms.Micros
	atUptime time.Time
}

// clockFault returns why the node's time cannot be relied on. A step forward voids the last verdict.
func (n *Node) clockFault() error {
	v := n.clockVerdict.Load()
	if v == nil || v.err == nil && n.Now()-v.at > micros(time.Since(v.atUptime)+maxClockGap) {
		return errClockUnchecked
	}
	return v.err
}

// NeedsRestartFor reports whether the node is kept out by a time that it took from a clock which has since
// been set back. The gap is how far that is ahead of its time now.
func (n *Node) NeedsRestartFor(gap time.Duration) bool {
	fault, ok := errors.AsType[clockError](n.clockFault())
	return ok && fault.aheadBy > 0 && (fault.aheadBy+gap).Abs() <= maxClockGap
}

func (n *Node) watchClock() {
	for n.running.Err() == nil {
		wasAgreed := n.clockFault() == nil
		v := &clockVerdict{at: n.Now(), atUptime: time.Now()}
		others, isSoleVoter := n.witnesses()
		v.err = judgeClock(n.measureGaps(others), wasAgreed, isSoleVoter)
		n.clockVerdict.Store(v)
		switch {
		case v.err == nil:
			n.await(n.Lease, func(*State) bool { return n.clockFault() != nil })
		case errors.Is(v.err, errClockUnchecked):
			n.pause(pollInterval)
		default:
			n.pause(renewalInterval(n.Lease))
		}
	}
}

// witnesses returns the other members, or until those are known, the nodes to join.
func (n *Node) witnesses() (others []string, isSoleVoter bool) {
	isSoleVoter = true
	servers := n.servers()
	for _, server := range servers {
		if name := string(server.ID); name != n.Addr {
			others, isSoleVoter = append(others, name), isSoleVoter && server.Suffrage != raft.Voter
		}
	}
	if len(servers) > 0 {
		return others, isSoleVoter
	}
	return n.knownPeers(), false
}

// measureGaps returns how far this node's time is ahead of each that answers, at the least.
func (n *Node) measureGaps(others []string) (gaps []time.Duration) {
	var calls sync.WaitGroup
	var mu sync.Mutex
	for _, name := range others {
		calls.Go(func() {
			sent := n.Now()
			reply, err := n.pool.call(n.running, name, kindAwait, codec.AppendNumber(nil, 0), n.Lease/2)
			if err != nil {
				return
			}
			var gap time.Duration
			if r := codec.NewReader(reply); r.More() { // a node of the last release does not tell
				theirs := algorithms.Micros(r.Word())
				gap = time.Duration(leastSkew(sent-theirs, n.Now()-theirs)) * time.Microsecond
			}
			mu.Lock()
			defer mu.Unlock()
			gaps = append(gaps, gap)
		})
	}
	calls.Wait()
	return gaps
}

// leastSkew returns the smallest skew that a round trip leaves possible, given how far this node's time was
// ahead of the one in the reply when the request left and when the reply came.
func leastSkew[T ~int64](atRequest, atReply T) T { return max(0, atRequest) + min(0, atReply) }

// judgeClock counts the node itself among those that agree. In a tie, a node stays as it was, so that a
// newcomer with a wrong clock cannot put another out.
func judgeClock(gaps []time.Duration, wasAgreed, isSoleVoter bool) error {
	far := slices.DeleteFunc(slices.Clone(gaps), func(gap time.Duration) bool { return gap.Abs() <= maxClockGap })
	switch agreeing := 1 + len(gaps) - len(far); {
	case len(far) > agreeing || len(far) == agreeing && !wasAgreed:
		slices.Sort(far)
		return clockError{far[len(far)/2]}
	case len(gaps) == 0 && !wasAgreed && !isSoleVoter:
		return errClockUnchecked
	}
	return nil
}
