package command

import (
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
	s.calls, s.words = s.calls[:0], s.words[:0]
	isGuest := s.caller.User == nil
	for len(s.calls) < groupSize && len(s.words) < groupWords && (!isGuest || len(s.calls) == 0) { // a guest's command may be a login
		first := len(s.words)
		var size int
		if isGuest {
			s.words, size, err = s.framer.NextFromGuest(s.words, in[at:])
		} else {
			s.words, size, err = s.framer.Next(s.words, in[at:])
		}
		if size == 0 {
			return at, false, err
		}
		if len(s.words) > first {
			s.addCall(s.words[first:], at)
		}
		at += size
	}
	return at, at < len(in), nil
}

func (s *Session) addCall(line [][]byte, start int) {
	n := len(s.calls)
	s.calls = slices.Grow(s.calls, 1)[:n+1]
	c := &s.calls[n]
	c.start = start
	c.cmd, c.args, c.err = s.service.table.resolve(line)
}

// prefetch brings the first keys of the group's scripts and data commands into the cache.
// Decisions see to their own.
func (s *Session) prefetch() {
	if len(s.calls) < 2 || s.multi != nil {
		return
	}
	store, keys := s.service.Engine.Store, s.upcoming[:0]
	for i := range s.calls {
		if c := &s.calls[i]; c.err == nil && c.cmd.is(flagScript|flagLight) {
			names, _ := c.cmd.keysIn(c.args)
			for _, name := range names[:min(2, len(names))] {
				keys = append(keys, store.Key(s.caller.DB, name))
			}
		}
	}
	store.Prefetch(keys)
	shards.PrefetchObjects(keys)
	clear(keys)
	s.upcoming = keys
}
