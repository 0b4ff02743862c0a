package compat

import (
	"math"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/internal/usertext"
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
	{Name: "zcount", Arity: 4, Keys: 1, Run: zcount, Usage: "key min max", Summary: "Counts the members between two scores."},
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
	{Name: "zremrangebyscore", Arity: 4, Access: Writes, Keys: 1, Run: removeRange(byScore), Usage: "key min max", Summary: "Removes the members between two scores."},
	{Name: "zremrangebyrank", Arity: 4, Access: Writes, Keys: 1, Run: removeRange(byRank), Usage: "key start stop", Summary: "Removes the members between two ranks."},
}

func zscore(z *sortedSet, out *resp.Writer, args [][]byte) {
	if score, ok := z.scores[string(args[0])]; ok {
		out.Double(score)
	} else {
		out.Null()
	}
}

type addOptions struct{ nx, xx, gt, lt, ch, incr bool }

func zadd(v *txn.View, out *resp.Writer, args [][]byte) error { return addOptions{}.run(v, out, args) }

// parse reads options up to the first score, and returns the pairs after them.
func (o *addOptions) parse(args [][]byte) (pairs [][]byte, err error) {
	names, flags := [...]string{"NX", "XX", "GT", "LT", "CH", "INCR"}, [...]*bool{&o.nx, &o.xx, &o.gt, &o.lt, &o.ch, &o.incr}
	for i := 0; i < len(names) && len(args) > 0; i++ {
		if usertext.Is(args[0], names[i]) {
			*flags[i], args, i = true, args[1:], -1
		}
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

func parseScores(pairs [][]byte) (scores []float64, err error) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, _, inRange := resp.ParseFloat(string(pairs[0]))
		if !inRange || math.IsNaN(score) {
			return nil, errNotFloat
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
	scores, err := parseScores(pairs)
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
		old, exists := z.scores[string(name)]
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
