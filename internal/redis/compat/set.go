package compat

import (
	"math/rand/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

var setCommands = []Command{
	{Name: "sadd", Arity: -3, Access: Writes, Keys: 1, Run: sadd, Usage: "key member ...", Summary: "Adds members, and counts the new ones."},
	{Name: "srem", Arity: -3, Access: Writes, Keys: 1, Run: removeEach((*memberSet).remove), Usage: "key member ...", Summary: "Removes members."},
	{Name: "smove", Arity: 4, Access: Writes, Keys: 2, Run: smove, Usage: "source destination member", Summary: "Moves a member to another set."},
	{Name: "spop", Arity: -2, Access: Writes, Keys: 1, Run: spop, Usage: "key [count]", Summary: "Takes members at random."},
	{Name: "srandmember", Arity: -2, Keys: 1, IsHeavy: true, Run: srandMember, Usage: "key [count]", Summary: "Gives members at random."},
	{Name: "scard", Arity: 2, Keys: 1, Run: on(length[memberSet]), Usage: "key", Summary: "Counts the members."},
	{Name: "sismember", Arity: 3, Keys: 1, Run: on((*memberSet).writeHas), Usage: "key member", Summary: "Tells whether a member is there."},
	{Name: "smismember", Arity: -3, Keys: 1, Run: on(smisMember), Usage: "key member ...", Summary: "Tells which of several members are there."},
	{Name: "smembers", Arity: 2, Keys: 1, Run: on((*memberSet).writeAll), Usage: "key", Summary: "Gives all members."},
}

type memberSet struct{ dictionary[struct{}] }

// Size implements algorithms.Object.
func (s *memberSet) Size() int { return s.size(24) + 8*s.len() }

func (*memberSet) kind() shards.Kind { return txn.KindSet }

func (s *memberSet) include(name []byte, j *algorithms.Journal) {
	if !s.has(name) {
		s.add(string(name), struct{}{}, j)
	}
}

func (s *memberSet) writeHas(out *resp.Writer, names [][]byte) {
	for _, name := range names {
		out.Bool(s.has(name))
	}
}

func smisMember(s *memberSet, out *resp.Writer, names [][]byte) {
	out.Array(len(names))
	s.writeHas(out, names)
}

func (s *memberSet) writeAll(out *resp.Writer, _ [][]byte) {
	out.Set(s.len())
	for _, e := range s.elements {
		out.String(e.name)
	}
}

func sadd(v *txn.View, out *resp.Writer, args [][]byte) error {
	added, err := addMembers(v, args[0], args[1:])
	out.Int(added)
	return err
}

func addMembers(v *txn.View, key []byte, names [][]byte) (added int64, err error) {
	return resize(v, key, func(s *memberSet) {
		for _, name := range names {
			s.include(name, v.Journal())
		}
	})
}

func smove(v *txn.View, out *resp.Writer, args [][]byte) error {
	from, err := open[memberSet](v, args[0])
	if err == nil && from.len() > 0 {
		_, err = open[memberSet](v, args[1])
	}
	if err != nil {
		return err
	}
	isThere := from.has(args[2])
	out.Bool(isThere)
	if !isThere || string(args[0]) == string(args[1]) {
		return nil
	}
	if _, err := addMembers(v, args[1], args[2:]); err != nil {
		return err
	}
	from.remove(args[2], v.Journal())
	return save(v, args[0], from)
}

func spop(v *txn.View, out *resp.Writer, args [][]byte) error {
	count, err := parseCount(args[1:])
	if err != nil {
		return err
	}
	_, err = resize(v, args[0], func(s *memberSet) {
		n := int(min(count, int64(s.len())))
		if len(args) > 1 {
			out.Set(n)
		} else if n == 0 {
			out.Null()
		}
		for range n {
			i := rand.IntN(s.len())
			out.String(s.elements[i].name)
			s.removeAt(i, v.Journal())
		}
	})
	return err
}

// srandMember may repeat members if the count is negative.
func srandMember(v *txn.View, out *resp.Writer, args [][]byte) (err error) {
	count := int64(1)
	switch {
	case len(args) > 2:
		return resp.ErrSyntax
	case len(args) == 2:
		count, err = parseSignedCount(args[1])
	}
	if err != nil {
		return err
	}
	s, err := open[memberSet](v, args[0])
	if err != nil {
		return err
	}
	n := min(count, int64(s.len()))
	if count < 0 {
		n = -count * int64(min(s.len(), 1))
	}
	if len(args) == 2 {
		out.Array(int(n))
	} else if n == 0 {
		out.Null()
	}
	picked := map[int]bool{}
	for i := int64(0); i < n && out.Err() == nil; i++ {
		if count < 0 {
			out.String(s.elements[rand.IntN(s.len())].name)
			continue
		}
		top := s.len() - int(n-i) // Floyd's way to a sample
		at := rand.IntN(top + 1)
		if picked[at] {
			at = top
		}
		picked[at] = true
		out.String(s.elements[at].name)
	}
	return nil
}
