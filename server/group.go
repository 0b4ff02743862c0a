package server

import (
	"slices"

	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

// groupSize is how many commands are framed before any of them runs, so that
// their keys can be prefetched together.
const groupSize = 32

// group is commands that are framed and waiting to run.
type group struct {
	calls []call
	words [][]byte // of all the calls
	keys  []shards.Key
}

// call is a command and its arguments, or the error of a line that names none.
type call struct {
	cmd  *command
	args [][]byte
	err  error
	// The range of the group's keys that are most likely its own.
	firstKey, endKey uint16
}

// line returns the call's words, with the command's name in upper case.
func (c *call) line() [][]byte { return slices.Concat(c.cmd.words, c.args) }

// frameGroup takes the next few commands from the input, and reports whether there
// may be more. An error lies after them.
func (c *conn) frameGroup() (more bool, err error) {
	g := &c.group
	g.calls, g.words = g.calls[:0], g.words[:0]
	for len(g.calls) < groupSize {
		if c.user == nil && len(g.calls) > 0 {
			break // that one may be a login
		}
		start := len(g.words)
		words, size, err := c.frame()
		if size == 0 {
			return false, err
		}
		c.in.consume(size)
		if g.words = words; len(words) > start {
			g.calls = append(g.calls, call{})
			next := &g.calls[len(g.calls)-1]
			next.cmd, next.args, next.err = c.resolve(words[start:])
		}
	}
	return true, nil
}

func (c *conn) frame() (words [][]byte, size int, err error) {
	if c.user == nil {
		return c.framer.NextFromGuest(c.group.words, c.in.pending())
	}
	return c.framer.Next(c.group.words, c.in.pending())
}

func (c *conn) prefetchGroup() {
	g := &c.group
	if len(g.calls) < 2 {
		return
	}
	g.keys = g.keys[:0]
	add := func(name []byte) {
		if len(name) <= limiter.MaxKeySize {
			g.keys = slices.Grow(g.keys, 1)[:len(g.keys)+1]
			c.server.store.SetKey(&g.keys[len(g.keys)-1], c.db, name)
		}
	}
	for i := range g.calls {
		call := &g.calls[i]
		switch call.firstKey = uint16(len(g.keys)); {
		case call.err != nil || call.cmd.keys.first != 1 || call.cmd.stateKeys != nil:
		case call.cmd.keys.find != nil:
			limiter.GuessKeys(call.args, add)
		default:
			add(call.args[0])
		}
		call.endKey = uint16(len(g.keys))
	}
	c.server.store.Prefetch(g.keys)
}
