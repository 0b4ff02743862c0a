package compat

import (
	"math"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errAddNXAndXX resp.Error = "ERR XX and NX options at the same time are not compatible"
	errAddGTAndLT resp.Error = "ERR GT, LT, and/or NX options at the same time are not compatible"
	errAddIncr    resp.Error = "ERR INCR option supports a single increment-element pair"
	errScoreNaN   resp.Error = "ERR resulting score is not a number (NaN)"
)

var sortedSetCommands = []Command{
	{
		Name: "zadd", Arity: -4, Access: Writes, Keys: 1, Run: zadd, Summary: "Adds members, or changes their scores.",
		Usage: "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
	},
	{Name: "zincrby", Arity: 4, Access: Writes, Keys: 1, Run: addOptions{incr: true}.run, Usage: "key increment member", Summary: "Adds to a member's score."},
	{Name: "zrem", Arity: -3, Access: Writes, Keys: 1, Run: removeEach((*sortedSet).remove), Usage: "key member ...", Summary: "Removes members."},
	{Name: "zcard", Arity: 2, Keys: 1, Run: on(length[sortedSet]), Usage: "key", Summary: "Counts the members."},
	{Name: "zcount", Arity: 4, Keys: 1, Run: countRange(byScore), Usage: "key min max", Summary: "Counts the members between two scores."},
	{Name: "zscore", Arity: 3, Keys: 1, Run: on(zscore), Usage: "key member", Summary: "Gives a member's score."},
	{
		Name: "zrange", Arity: -4, Keys: 1, Run: listRange(rangeQuery{}, true), Summary: "Gives a range of members.",
		Usage: "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
	},
	{
		Name: "zrevrange", Arity: -4, Keys: 1, Run: listRange(rangeQuery{reverse: true}, false),
		Usage: "key start stop [WITHSCORES]", Summary: "Gives members by rank, highest first.",
	},
	{
		Name: "zrangebyscore", Arity: -4, Keys: 1, Run: listRange(rangeQuery{kind: byScore}, false),
		Usage: "key min max [WITHSCORES] [LIMIT offset count]", Summary: "Gives the members between two scores.",
	},
	{
		Name: "zrevrangebyscore", Arity: -4, Keys: 1, Run: listRange(rangeQuery{kind: byScore, reverse: true}, false),
		Usage: "key max min [WITHSCORES] [LIMIT offset count]", Summary: "Gives the members between two scores, highest first.",
	},
	{
		Name: "zrangebylex", Arity: -4, Keys: 1, Run: listRange(rangeQuery{kind: byName}, false),
		Usage: "key min max [LIMIT offset count]", Summary: "Gives the members between two names.",
	},
	{
		Name: "zrevrangebylex", Arity: -4, Keys: 1, Run: listRange(rangeQuery{kind: byName, reverse: true}, false),
		Usage: "key max min [LIMIT offset count]", Summary: "Gives the members between two names, highest first.",
	},
	{Name: "zlexcount", Arity: 4, Keys: 1, Run: countRange(byName), Usage: "key min max", Summary: "Counts the members between two names."},
	{Name: "zmscore", Arity: -3, Keys: 1, Run: on(zmscore), Usage: "key member ...", Summary: "Gives several members' scores."},
	{Name: "zrank", Arity: -3, Keys: 1, Run: rankOf("zrank", false), Usage: "key member [WITHSCORE]", Summary: "Counts the members below one."},
	{Name: "zrevrank", Arity: -3, Keys: 1, Run: rankOf("zrevrank", true), Usage: "key member [WITHSCORE]", Summary: "Counts the members above one."},
	{Name: "zpopmin", Arity: -2, Access: Writes, Keys: 1, Run: popMembers(false), Usage: "key [count]", Summary: "Takes the members with the lowest scores."},
	{Name: "zpopmax", Arity: -2, Access: Writes, Keys: 1, Run: popMembers(true), Usage: "key [count]", Summary: "Takes the members with the highest scores."},
	{Name: "zremrangebylex", Arity: 4, Access: Writes, Keys: 1, Run: removeRange(byName), Usage: "key min max", Summary: "Removes the members between two names."},
	{Name: "zremrangebyscore", Arity: 4, Access: Writes, Keys: 1, Run: removeRange(byScore), Usage: "key min max", Summary: "Removes the members between two scores."},
	{Name: "zremrangebyrank", Arity: 4, Access: Writes, Keys: 1, Run: removeRange(byRank), Usage: "key start stop", Summary: "Removes the members between two ranks."},
}

func zscore(z *sortedSet, out *resp.Writer, names [][]byte) {
	for _, name := range names {
		if score, ok := z.get(name); ok {
			out.Double(score)
		} else {
			out.Null()
		}
	}
}

func zmscore(z *sortedSet, out *resp.Writer, names [][]byte) {
	out.Array(len(names))
	zscore(z, out, names)
}

func rankOf(command string, reverse bool) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		withScore := len(args) == 3
		if len(args) > 3 {
			return resp.ArityError(command)
		}
		if withScore && !usertext.Is(args[2], "WITHSCORE") {
			return resp.ErrSyntax
		}
		z, err := open[sortedSet](v, args[0])
		if err != nil {
			return err
		}
		score, ok := z.get(args[1])
		rank := z.rank(cut{before: member{score, string(args[1])}})
		if reverse {
			rank = z.len() - 1 - rank
		}
		switch {
		case !ok && withScore:
			out.NullArray()
		case !ok:
			out.Null()
		case withScore:
			out.Array(2)
			out.Int(int64(rank))
			out.Double(score)
		default:
			out.Int(int64(rank))
		}
		return nil
	}
}

func popMembers(reverse bool) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		count, err := parseCount(args[1:])
		if err != nil {
			return err
		}
		_, err = resize(v, args[0], func(z *sortedSet) {
			q := rangeQuery{reverse: reverse, ranks: positions{0, -1}, count: count}
			members := q.membersOf(z)
			writeScored(out, members, out.RESP3 && len(args) > 1)
			z.removeAll(members, v.Journal())
		})
		return err
	}
}

type addOptions struct{ nx, xx, gt, lt, ch, incr bool }

func zadd(v *txn.View, out *resp.Writer, args [][]byte) error { return addOptions{}.run(v, out, args) }

// parse reads options up to the first score, and returns the pairs after them.
func (o *addOptions) parse(args [][]byte) (pairs [][]byte, err error) {
	for ; len(args) > 0; args = args[1:] {
		flag := o.flagNamed(args[0])
		if flag == nil {
			break
		}
		*flag = true
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		err = resp.ErrSyntax
	case o.nx && o.xx:
		err = errAddNXAndXX
	case o.gt && o.lt || o.nx && (o.gt || o.lt):
		err = errAddGTAndLT
	case o.incr && len(args) > 2:
		err = errAddIncr
	}
	return args, err
}

func (o *addOptions) flagNamed(word []byte) *bool {
	switch {
	case usertext.Is(word, "NX"):
		return &o.nx
	case usertext.Is(word, "XX"):
		return &o.xx
	case usertext.Is(word, "GT"):
		return &o.gt
	case usertext.Is(word, "LT"):
		return &o.lt
	case usertext.Is(word, "CH"):
		return &o.ch
	case usertext.Is(word, "INCR"):
		return &o.incr
	}
	return nil
}

func parseScore(arg []byte) (float64, error) {
	if n, err := resp.ParseInt(arg); err == nil {
		return float64(n), nil
	}
	score, _, inRange := resp.ParseFloat(string(arg))
	if !inRange || math.IsNaN(score) {
		return 0, errNotFloat
	}
	return score, nil
}

func appendScores(scores []float64, pairs [][]byte) ([]float64, error) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, err := parseScore(pairs[0])
		if err != nil {
			return nil, err
		}
		scores = append(scores, score)
	}
	return scores, nil
}

func (o addOptions) run(v *txn.View, out *resp.Writer, args [][]byte) error {
	pairs, err := o.parse(args[1:])
	if err != nil {
		return err
	}
	scores, err := appendScores(make([]float64, 0, 4), pairs)
	if err != nil {
		return err
	}
	z, err := open[sortedSet](v, args[0])
	if err != nil {
		return err
	}

	before, changed, accepted := z.len(), 0, false
	for i := range scores {
		name, score := pairs[2*i+1], &scores[i]
		old, exists := z.get(name)
		if o.nx && exists || o.xx && !exists {
			continue
		}
		if o.incr && exists {
			*score += old
			if math.IsNaN(*score) {
				return errScoreNaN
			}
		}
		accepted = !exists || (!o.gt || *score > old) && (!o.lt || *score < old)
		if accepted && (!exists || *score != old) {
			z.set(name, *score+0, v.Journal()) // adding 0 turns -0 into 0, as Redis's storage does
			changed++
		}
	}

	switch {
	case o.incr && accepted:
		out.Double(scores[0])
	case o.incr:
		out.Null()
	case o.ch:
		out.Int(int64(changed))
	default:
		out.Int(int64(z.len() - before))
	}
	if changed == 0 {
		return nil
	}
	return save(v, args[0], z)
}
