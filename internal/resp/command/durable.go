package command

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/storage/changelog"
)

// durableReplies are those that have been written, and must not be sent before their commits
// are safe. A pipeline waits once for all of them.
type durableReplies struct {
	commits []changelog.Commit
	spans   []span // of each one's reply, in order
}

type span struct{ start, end int }

func (d *durableReplies) add(commit changelog.Commit, start, end int) {
	d.commits, d.spans = append(d.commits, commit), append(d.spans, span{start, end})
}

func (d *durableReplies) truncate(n int) { d.commits, d.spans = d.commits[:n], d.spans[:n] }

// merge makes one reply of those from an index on, as a transaction's is.
func (d *durableReplies) merge(first, start, end int) {
	if first < len(d.spans) {
		d.truncate(first + 1)
		d.spans[first] = span{start, end}
	}
}

// await returns nil if the replies may be sent as they are. Otherwise it returns a copy,
// with an error in the place of each that is not safe.
func (d *durableReplies) await(e *engine.Engine, replies []byte, appendReply func(buf, reply []byte) []byte) (mended []byte) {
	if len(d.commits) == 0 {
		return nil
	}
	defer d.truncate(0)
	e.AwaitCommits(d.commits)
	if !slices.ContainsFunc(d.commits, func(c changelog.Commit) bool { return c.Err != nil }) {
		return nil
	}
	var refusal resp.Writer
	copied := 0
	for i, reply := range d.spans {
		if err := d.commits[i].Err; err != nil {
			refusal.Reset()
			refusal.Error(errorReply(err))
			mended, copied = appendReply(append(mended, replies[copied:reply.start]...), refusal.Bytes()), reply.end
		}
	}
	return append(mended, replies[copied:]...)
}

// awaitCommits comes before any of the session's replies are sent.
func (s *Session) awaitCommits() {
	if len(s.durable.commits) == 0 {
		return
	}
	heldSize, last := s.out.Len()-s.held.start, len(s.durable.commits)-1
	lastCommit, isLastHeld := &s.durable.commits[last], s.durable.spans[last].start == s.held.start
	mended := s.durable.await(s.service.Engine, s.out.Bytes(), func(buf, reply []byte) []byte { return append(buf, reply...) })
	s.mayHaveWaited, s.caller.Now = true, s.service.Engine.Now()
	if mended == nil {
		return
	}
	s.out.Truncate(0)
	s.out.Raw(mended)
	s.held.start = len(mended) - heldSize
	if isLastHeld && lastCommit.Err != nil {
		s.held = heldReply{}
	}
}
