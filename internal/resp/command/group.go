package command

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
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
	s.calls, s.flags = s.calls[:0], 0
	words, most, next := s.words[:0], groupSize, (*resp.Framer).Next
	if s.caller.User == nil { // a guest's command may be a login
		most, next = 1, (*resp.Framer).NextFromGuest
	}
	for more = true; more && len(s.calls) < most && len(words) < groupWords; {
		first, size := len(words), 0
		words, size, err = next(&s.framer, words, in[at:])
		if len(words) > first {
			s.addCall(words[first:], at)
		}
		at += size
		more = size > 0 && at < len(in)
	}
	s.words = words
	return at, more, err
}

func (s *Session) addCall(line [][]byte, start int) {
	cmd, args, err := s.service.table.resolve(line)
	s.calls = append(s.calls, call{cmd, args, err, start})
	if err == nil {
		s.flags |= cmd.flags
	}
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
				keys = append(keys, store.Key(s.caller.DB, name))
			}
		}
	}
	shards.Prefetch(keys)
	shards.PrefetchObjects(keys)
	clear(keys)
	s.upcoming = keys
}
