package compat

import (
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// collection is a hash, a set, a sorted set or a list. Its zero value is empty, and
// it notes each of its changes in the journal that it is given.
type collection[T any] interface {
	*T
	algorithms.Object
	kind() shards.Kind
	len() int
}

// open returns the collection that a key holds, or an empty one.
func open[T any, C collection[T]](v *txn.View, name []byte) (C, error) {
	s := v.Slot(name)
	if !s.Exists() {
		return new(T), nil
	}
	c, ok := s.State.Object.(C)
	if !ok {
		return nil, resp.ErrWrongType
	}
	if h, ok := s.State.Object.(*hash); ok {
		h.dropExpired(dropsPerCommand, v.Now(), v.Journal())
	}
	return c, nil
}

// save records that a collection has changed. An empty one is no key at all.
func save[T any, C collection[T]](v *txn.View, name []byte, c C) error {
	s := v.Slot(name)
	switch {
	case c.len() > maxElements:
		return errTooManyElements
	case c.len() == 0:
		v.Set(s, shards.Entry{})
	default:
		v.Set(s, withExpiry(shards.Entry{Kind: c.kind(), State: algorithms.State{Object: c}}, keptExpiry(s)))
	}
	return nil
}

// keptExpiry is the expiry for a write that leaves the time to live alone.
func keptExpiry(s *txn.Slot) algorithms.Micros {
	if s.Exists() {
		return s.KeyExpires()
	}
	return shards.Never
}

// on makes a handler of a function that works on the collection at the first
// argument, and gets the arguments after it.
func on[T any, C collection[T]](run func(c C, out *resp.Writer, args [][]byte)) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		c, err := open[T, C](v, args[0])
		if err == nil {
			run(c, out, args[1:])
		}
		return err
	}
}

// resize runs a change that only removes elements, or only adds them. It saves it, and
// returns how many that was.
func resize[T any, C collection[T]](v *txn.View, name []byte, change func(c C)) (int64, error) {
	c, err := open[T, C](v, name)
	if err != nil {
		return 0, err
	}
	before := c.len()
	change(c)
	if c.len() == before {
		return 0, nil
	}
	return int64(max(before-c.len(), c.len()-before)), save(v, name, c)
}

// removeEach makes a handler that removes the named elements, and counts them.
func removeEach[T any, C collection[T]](remove func(C, []byte, *algorithms.Journal)) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		removed, err := resize(v, args[0], func(c C) {
			for _, name := range args[1:] {
				remove(c, name, v.Journal())
			}
		})
		out.Int(removed)
		return err
	}
}

func length[T any, C collection[T]](c C, out *resp.Writer, _ [][]byte) { out.Int(int64(c.len())) }

// positions is a range by rank, both ends included. Negative ones count from the end.
type positions struct{ start, stop int64 }

func parsePositions(start, stop []byte) (p positions, err error) {
	p.start, err = resp.ParseInt(start)
	if err == nil {
		p.stop, err = resp.ParseInt(stop)
	}
	return p, err
}

// within returns the range as [from, to) in n elements.
func (p positions) within(n int) (from, to int) {
	size := int64(n)
	if p.start < 0 {
		p.start = max(0, p.start+size)
	}
	if p.stop < 0 {
		p.stop += size
	}
	if p.start > p.stop || p.start >= size {
		return 0, 0
	}
	return int(p.start), int(min(p.stop, size-1)) + 1
}

// parseCount reads the optional count of a command that takes elements. It is 1 if there is none.
func parseCount(args [][]byte) (int64, error) {
	if len(args) == 0 {
		return 1, nil
	}
	if len(args) > 1 {
		return 0, resp.ErrSyntax
	}
	count, err := resp.ParseInt(args[0])
	if err != nil || count < 0 {
		return 0, errNegativeCount
	}
	return count, nil
}

const errSignedCount resp.Error = "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807"

// parseSignedCount reads a count that can be negated.
func parseSignedCount(arg []byte) (int64, error) {
	count, err := resp.ParseInt(arg)
	if count == math.MinInt64 {
		err = errSignedCount
	}
	return count, err
}
