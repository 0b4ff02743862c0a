package compat

import (
	"bytes"
	"math"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errScoreRange    resp.Error = "ERR min or max is not a float"
	errNameRange     resp.Error = "ERR min or max not valid string range item"
	errLimitByRank   resp.Error = "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"
	errScoresByNames resp.Error = "ERR syntax error, WITHSCORES not supported in combination with BYLEX"
)

// rangeKind is what the ends of a range are given in.
type rangeKind uint8

const (
	byRank rangeKind = iota
	byScore
	byName
)

// rangeQuery is a part of a sorted set, as ZRANGE and its kin ask for it.
type rangeQuery struct {
	kind                rangeKind
	reverse, withScores bool
	offset, count       int64 // a negative count is no limit

	ranks    positions
	from, to cut
}

// parseOptions reads what follows the range. Only ZRANGE chooses kind and direction.
func (q *rangeQuery) parseOptions(options [][]byte, mayChoose bool) (err error) {
	for q.count = -1; len(options) > 0 && err == nil; options = options[1:] {
		switch option := options[0]; {
		case usertext.Is(option, "WITHSCORES"):
			q.withScores = true
		case usertext.Is(option, "LIMIT") && len(options) >= 3:
			var limit positions
			limit, err = parsePositions(options[1], options[2])
			q.offset, q.count, options = limit.start, limit.stop, options[2:]
		case usertext.Is(option, "REV") && mayChoose && !q.reverse:
			q.reverse = true
		case usertext.Is(option, "BYSCORE") && mayChoose && q.kind == byRank:
			q.kind = byScore
		case usertext.Is(option, "BYLEX") && mayChoose && q.kind == byRank:
			q.kind = byName
		default:
			err = resp.ErrSyntax
		}
	}
	switch {
	case err != nil:
	case q.count != -1 && q.kind == byRank:
		err = errLimitByRank
	case q.withScores && q.kind == byName:
		err = errScoresByNames
	}
	return err
}

func (q *rangeQuery) parseEnds(first, second []byte) (err error) {
	if q.kind == byRank {
		q.offset = 0
		q.ranks, err = parsePositions(first, second)
		return err
	}
	if q.reverse {
		first, second = second, first
	}
	parse := parseScoreCut
	if q.kind == byName {
		parse = parseNameCut
	}
	q.from, err = parse(first, false)
	if err == nil {
		q.to, err = parse(second, true)
	}
	return err
}

// parseScoreCut reads "1.5", or "(1.5" to leave out that score itself.
func parseScoreCut(arg []byte, isUpper bool) (cut, error) {
	text, isExclusive := bytes.CutPrefix(arg, []byte{'('})
	score, ok := math.Inf(-1), string(text) == "-inf" // the commonest
	if !ok {
		score, ok = parseLooseScore(text)
	}
	switch {
	case !ok && len(text) > 0 || math.IsNaN(score):
		return cut{}, errScoreRange
	case isExclusive == isUpper:
		return cut{before: member{score: score}}, nil
	}
	return cut{before: member{score: math.Nextafter(score, math.Inf(1))}, isEnd: math.IsInf(score, 1)}, nil
}

func parseLooseScore(text []byte) (float64, bool) {
	if n, err := resp.ParseInt(text); err == nil {
		return float64(n), true
	}
	score, ok, _ := resp.ParseFloat(string(bytes.TrimLeft(text, " \t\n\v\f\r")))
	return score, ok
}

// parseNameCut reads "[a", "(a", "-" or "+". The cut's score is set later.
func parseNameCut(arg []byte, isUpper bool) (cut, error) {
	switch {
	case string(arg) == "-" || string(arg) == "+":
		return cut{isEnd: arg[0] == '+'}, nil
	case len(arg) == 0 || arg[0] != '[' && arg[0] != '(':
		return cut{}, errNameRange
	case (arg[0] == '(') == isUpper:
		return cut{before: member{name: string(arg[1:])}}, nil
	}
	return cut{before: member{name: string(arg[1:]) + "\x00"}}, nil
}

func (q *rangeQuery) cutsIn(z *sortedSet) (from, to cut) {
	switch q.kind {
	case byRank:
		start, stop := q.ranks.within(z.len())
		if q.reverse {
			start, stop = z.len()-stop, z.len()-start
		}
		return z.cutAt(start), z.cutAt(stop)
	case byName: // which presumes that all members have one score
		score := z.cutAt(0).before.score
		q.from.before.score, q.to.before.score = score, score
	}
	return q.from, q.to
}

func (q *rangeQuery) membersOf(z *sortedSet) []member {
	from, to := q.cutsIn(z)
	if !to.follows(z.cutAt(0).before) { // as when a log has nothing to drop
		return nil
	}
	return q.collect(z, from, to)
}

func (q rangeQuery) collect(z *sortedSet, from, to cut) (members []member) {
	skip := q.offset
	for m := range z.between(from, to, q.reverse) {
		if q.offset < 0 || int64(len(members)) == q.count {
			break
		}
		skip--
		if skip < 0 {
			members = append(members, m)
		}
	}
	return members
}

// listRange makes a handler for "key from to [option ...]".
func listRange(preset rangeQuery, mayChoose bool) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		q := preset
		if err := q.parseOptions(args[3:], mayChoose); err != nil {
			return err
		}
		z, err := q.open(v, args)
		if err != nil {
			return err
		}
		members := q.membersOf(z)
		if q.withScores {
			writeScored(out, members, out.RESP3)
			return nil
		}
		out.Array(len(members))
		for _, m := range members {
			out.String(m.name)
		}
		return nil
	}
}

// writeScored writes members with their scores, in pairs or all in a row.
func writeScored(out *resp.Writer, members []member, inPairs bool) {
	if inPairs {
		out.Array(len(members))
	} else {
		out.Array(2 * len(members))
	}
	for _, m := range members {
		if inPairs {
			out.Array(2)
		}
		out.String(m.name)
		out.Double(m.score)
	}
}

// open reads "key from to".
func (q *rangeQuery) open(v *txn.View, args [][]byte) (*sortedSet, error) {
	if err := q.parseEnds(args[1], args[2]); err != nil {
		return nil, err
	}
	return open[sortedSet](v, args[0])
}

func countRange(kind rangeKind) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		q := rangeQuery{kind: kind}
		z, err := q.open(v, args)
		if err == nil {
			from, to := q.cutsIn(z)
			out.Int(int64(max(0, z.rank(to)-z.rank(from))))
		}
		return err
	}
}

func removeRange(kind rangeKind) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		q := rangeQuery{kind: kind, count: -1}
		if err := q.parseEnds(args[1], args[2]); err != nil {
			return err
		}
		removed, err := resize(v, args[0], func(z *sortedSet) { z.removeAll(q.membersOf(z), v.Journal()) })
		out.Int(removed)
		return err
	}
}
