package command

import (
	"bytes"
	"slices"

	"github.com/rlserver/rlserver/shards"
)

// groupSize is how many commands are framed before any of them runs, so that decisions
// can be made together, and calls for another node sent together.
// It ends sooner once it has groupWords.
const groupSize, groupWords = 64, 1024

// call is a command and its arguments, or the error of a line that names none.
type call struct {
	cmd  *command
	args [][]byte
	err  error
	// start is where it begins in the input.
	start int
}

// line returns the call's words, with the command's name in upper case.
func (c *call) line() [][]byte { return slices.Concat(c.cmd.words, c.args) }

// frameGroup takes the next few commands of the input from an offset on. It returns
// where they end, and whether there may be more. An error lies after them.
func (s *Session) frameGroup(in []byte, at int) (end int, more bool, err error) {
	calls, words, flags := slices.Grow(s.calls[:0], groupSize)[:groupSize], s.words[:0], commandFlags(0)
	s.framer.IsGuest = s.caller.User == nil
	if s.framer.IsGuest { // whose command may be a login
		calls = calls[:1]
	}
	n, size := 0, 1
	for ; n < len(calls) && len(words) < groupWords && size > 0; at += size {
		first := len(words)
		words, size, err = s.framer.Next(words, in[at:])
		if len(words) == first {
			continue
		}
		c := &calls[n]
		s.service.table.resolve(c, words[first:])
		if c.cmd != nil {
			flags |= c.cmd.flags
		}
		c.start, n = at, n+1
	}
	s.calls, s.words, s.flags = calls[:n], words, flags
	return at, size > 0 && at < len(in), err
}

// prefetch brings the first keys of the group's scripts and data commands into the cache.
// Decisions see to their own.
func (s *Session) prefetch() {
	if len(s.calls) < 2 || s.flags&(flagScript|flagLight) == 0 {
		return
	}
	store, keys := s.service.Engine.Store, s.upcoming[:0]
	for i := range s.calls {
		if c := &s.calls[i]; c.err == nil && c.cmd.is(flagScript|flagLight) {
			names, _ := c.cmd.keysIn(c.args)
			for _, name := range names[:min(2, len(names))] {
				if len(keys) == 0 || !bytes.Equal(keys[len(keys)-1].Name, name) { // as a transaction's often are
					keys = append(keys, store.Key(s.caller.DB, name))
				}
			}
		}
	}
	for i := range keys {
		keys[i].Prefetch()
	}
	shards.PrefetchObjects(keys)
	clear(keys)
	s.upcoming = keys
}
