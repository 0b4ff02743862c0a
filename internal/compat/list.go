package compat

import (
	"github.com/gammazero/deque"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

const errNegativeCount resp.Error = "ERR value is out of range, must be positive"

var listCommands = []Command{
	{Name: "lpush", Arity: -3, Access: Writes, Keys: 1, Run: head.push, Usage: "key element ...", Summary: "Adds elements at the head."},
	{Name: "rpush", Arity: -3, Access: Writes, Keys: 1, Run: tail.push, Usage: "key element ...", Summary: "Adds elements at the tail."},
	{Name: "lpop", Arity: -2, Access: Writes, Keys: 1, Run: head.pop("lpop"), Usage: "key [count]", Summary: "Takes elements from the head."},
	{Name: "rpop", Arity: -2, Access: Writes, Keys: 1, Run: tail.pop("rpop"), Usage: "key [count]", Summary: "Takes elements from the tail."},
	{Name: "llen", Arity: 2, Keys: 1, Run: on(length[list]), Usage: "key", Summary: "Counts the elements."},
	{Name: "lindex", Arity: 3, Keys: 1, Run: lindex, Usage: "key index", Summary: "Gives the element at a position."},
	{Name: "lrange", Arity: 4, Keys: 1, Run: lrange, Usage: "key start stop", Summary: "Gives the elements between two positions."},
	{Name: "ltrim", Arity: 4, Access: Writes, Keys: 1, Run: ltrim, Usage: "key start stop", Summary: "Keeps only the elements between two positions."},
}

type list struct {
	elements deque.Deque[string]
	bytes    int
	// An element keeps its position for life. first is the head's, and those from
	// keptFrom to keptTo are as they were at TrackChanges.
	first, keptFrom, keptTo int
}

// end is one of a list's two.
type end bool

const (
	head end = true
	tail end = false
)

// Size implements algorithms.Object.
func (l *list) Size() int { return 96 + 16*l.elements.Cap() + l.bytes }

func (*list) kind() shards.Kind { return txn.KindList }

func (l *list) len() int { return l.elements.Len() }

func (l *list) add(at end, element string) {
	l.bytes += len(element)
	if at == head {
		l.elements.PushFront(element)
		l.first--
	} else {
		l.elements.PushBack(element)
	}
}

func (l *list) take(from end) (element string) {
	if from == head {
		element = l.elements.PopFront()
		l.first++
	} else {
		element = l.elements.PopBack()
	}
	l.bytes -= len(element)
	l.keptFrom, l.keptTo = max(l.keptFrom, l.first), min(l.keptTo, l.first+l.len())
	return element
}

func (l *list) addAll(at end, elements [][]byte, j *algorithms.Journal) {
	n := len(elements)
	j.Note(func() {
		for range n {
			l.take(at)
		}
	})
	for _, element := range elements {
		l.add(at, string(element))
	}
}

func (l *list) takeSome(from end, n int, j *algorithms.Journal) []string {
	taken := make([]string, n)
	for i := range taken {
		taken[i] = l.take(from)
	}
	j.Note(func() {
		for i := range taken {
			l.add(from, taken[n-1-i])
		}
	})
	return taken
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
	return func(v *txn.View, out *resp.Writer, args [][]byte) (err error) {
		count, hasCount := int64(1), len(args) == 2
		if len(args) > 2 {
			return resp.ArityError(command)
		}
		if hasCount {
			count, err = resp.ParseInt(args[1])
			if err != nil || count < 0 {
				return errNegativeCount
			}
		}
		_, err = shrink(v, args[0], func(l *list) {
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
