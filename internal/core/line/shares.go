package line

import (
	"container/list"
	"math"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// The shares of one priority take turns by self-clocked fair queueing. Each share's first call is stamped with
// the time at which it would finish, on a clock that counts cost, and the earliest stamp goes first. The clock
// is the stamp of the call whose turn it is. So no newcomer overtakes that, and a share saves up nothing.

// level is the calls of one priority.
type level struct {
	clock  float64
	shares map[string]*share
	// ready are the shares that have a head.
	ready heapOf[*share]
}

// share lasts for as long as any of its calls wait.
type share struct {
	level *level
	lanes map[string]*lane
	// ready are the lanes that no hold has.
	ready heapOf[*lane]
	// head is the first call in those, or nil. Its stamp is finish, and start is that of the last which had its turn.
	head          *Call
	start, finish float64
	heapIndex
}

func (s *share) before(other *share) bool {
	return s.finish < other.finish || s.finish == other.finish && s.head.arrival < other.head.arrival
}

// lane is a share's calls that have the same limits of their own, in the order of arrival. They are held back together.
type lane struct {
	share *share
	name  string
	calls list.List
	// hold is nil while the lane is ready.
	hold *hold
	heapIndex
}

func (l *lane) first() *Call { return callIn(l.calls.Front()) }

func (l *lane) before(other *lane) bool { return l.first().arrival < other.first().arrival }

func (v *level) add(c *Call) {
	s := v.shares[c.Share]
	if s == nil {
		s = &share{level: v, lanes: map[string]*lane{}, start: v.clock}
		v.shares[c.Share] = s
	}
	var name []byte
	for _, limit := range c.OwnLimits {
		name = codec.AppendText(name, limit)
	}
	c.lane = s.lanes[string(name)]
	if c.lane != nil {
		c.inLane = c.lane.calls.PushBack(c)
		return
	}
	c.lane = &lane{share: s, name: string(name)}
	c.inLane, s.lanes[c.lane.name] = c.lane.calls.PushBack(c), c.lane
	c.lane.makeReady()
}

func (l *lane) makeReady() {
	l.hold = nil
	l.share.ready.add(l)
	l.share.restamp()
}

func (l *lane) remove(c *Call) {
	if l.first() == c && l.hold != nil { // which may have been on its account
		l.hold.all.release(l.hold)
	}
	s, isLast := l.share, l.calls.Len() == 1
	if isLast {
		s.ready.remove(l)
	}
	l.calls.Remove(c.inLane)
	if isLast {
		delete(s.lanes, l.name)
	} else if l.hold == nil {
		s.ready.fix(l)
	}
	s.restamp()
	if len(s.lanes) == 0 {
		delete(s.level.shares, c.Share)
	}
}

// restamp comes after anything that may have given the share another head.
func (s *share) restamp() {
	var head *Call
	if len(s.ready) > 0 {
		head = s.ready[0].first()
	}
	if head == s.head {
		return
	}
	if s.head != nil {
		s.level.ready.remove(s)
	}
	s.head = head
	if head == nil {
		return
	}
	s.finish = s.start
	if !head.hasPaid {
		s.finish += head.Cost
	}
	s.finish = max(s.finish, math.Nextafter(s.level.clock, math.Inf(1)))
	s.level.ready.add(s)
}

func (s *share) beginTurn() { s.level.clock = s.finish }

func (s *share) pay() { s.start = s.finish }
