package compat

import (
	"cmp"
	"math"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errNegativeCount resp.Error = "ERR value is out of range, must be positive"
	errIndex         resp.Error = "ERR index out of range"
)

var listCommands = []Command{
	{Name: "lpush", Arity: -3, Access: Writes, Keys: 1, Run: head.push, Usage: "key element ...", Summary: "Adds elements at the head."},
	{Name: "rpush", Arity: -3, Access: Writes, Keys: 1, Run: tail.push, Usage: "key element ...", Summary: "Adds elements at the tail."},
	{Name: "lpop", Arity: -2, Access: Writes, Keys: 1, Run: head.pop("lpop"), Usage: "key [count]", Summary: "Takes elements from the head."},
	{Name: "rpop", Arity: -2, Access: Writes, Keys: 1, Run: tail.pop("rpop"), Usage: "key [count]", Summary: "Takes elements from the tail."},
	{Name: "llen", Arity: 2, Keys: 1, Run: on(length[list]), Usage: "key", Summary: "Counts the elements."},
	{Name: "lindex", Arity: 3, Keys: 1, Run: lindex, Usage: "key index", Summary: "Gives the element at a position."},
	{Name: "lrange", Arity: 4, Keys: 1, Run: lrange, Usage: "key start stop", Summary: "Gives the elements between two positions."},
	{Name: "lset", Arity: 4, Access: Writes, Keys: 1, Run: lset, Usage: "key index element", Summary: "Replaces the element at a position."},
	{Name: "lrem", Arity: 4, Access: Writes, Keys: 1, Run: lrem, Usage: "key count element", Summary: "Removes elements that equal one: all, or some from either end."},
	{Name: "ltrim", Arity: 4, Access: Writes, Keys: 1, Run: ltrim, Usage: "key start stop", Summary: "Keeps only the elements between two positions."},
}

func (e end) push(v *txn.View, out *resp.Writer, args [][]byte) error {
	l, err := open[list](v, args[0])
	if err != nil {
		return err
	}
	l.addAll(e, args[1:], v.Journal())
	out.Int(int64(l.len()))
	return save(v, args[0], l)
}

func (e end) pop(command string) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		if len(args) > 2 {
			return resp.ArityError(command)
		}
		count, err := parseCount(args[1:])
		if err != nil {
			return err
		}
		hasCount := len(args) == 2
		_, err = resize(v, args[0], func(l *list) {
			n := int(min(count, int64(l.len())))
			switch {
			case l.len() == 0 && hasCount:
				out.NullArray()
			case l.len() == 0:
				out.Null()
			case hasCount:
				out.Array(n)
			}
			for _, element := range l.takeSome(e, n, v.Journal()) {
				out.String(element)
			}
		})
		return err
	}
}

func lindex(v *txn.View, out *resp.Writer, args [][]byte) error {
	l, err := open[list](v, args[0])
	if err != nil {
		return err
	}
	i, err := resp.ParseInt(args[1])
	n := int64(l.len())
	if n == 0 || i < -n || i >= n {
		out.Null()
		return nil
	}
	if err == nil {
		out.String(l.elements.At(int((i + n) % n)))
	}
	return err
}

func lrange(v *txn.View, out *resp.Writer, args [][]byte) error {
	p, err := parsePositions(args[1], args[2])
	if err != nil {
		return err
	}
	l, err := open[list](v, args[0])
	if err != nil {
		return err
	}
	from, to := p.within(l.len())
	out.Array(to - from)
	for i := from; i < to; i++ {
		out.String(l.elements.At(i))
	}
	return nil
}

func ltrim(v *txn.View, out *resp.Writer, args [][]byte) error {
	p, err := parsePositions(args[1], args[2])
	if err != nil {
		return err
	}
	l, err := open[list](v, args[0])
	out.OK()
	if err != nil || l.len() == 0 {
		return err
	}
	from, to := p.within(l.len())
	l.takeSome(tail, l.len()-to, v.Journal())
	l.takeSome(head, from, v.Journal())
	return save(v, args[0], l)
}

func lset(v *txn.View, out *resp.Writer, args [][]byte) error {
	l, err := open[list](v, args[0])
	if err != nil {
		return err
	}
	i, err := resp.ParseInt(args[1])
	switch n := int64(l.len()); {
	case n == 0:
		return errNoSuchKey
	case err != nil:
		return err
	case i < -n || i >= n:
		return errIndex
	default:
		l.replaceAt(int((i+n)%n), string(args[2]), v.Journal())
	}
	out.OK()
	return save(v, args[0], l)
}

func lrem(v *txn.View, out *resp.Writer, args [][]byte) error {
	count, err := parseSignedCount(args[1])
	if err != nil {
		return err
	}
	most := cmp.Or(uint64(max(count, -count)), math.MaxUint64)
	removed, err := resize(v, args[0], func(l *list) { l.removeEqual(count >= 0, string(args[2]), most, v.Journal()) })
	out.Int(removed)
	return err
}
