package compat

import (
	"cmp"
	"math"
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

const errWeight resp.Error = "ERR weight value is not a float"

const combineScoresUsage = "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]"

var (
	setCombiningCommands = []Command{
		{Name: "sinter", Arity: -2, Keys: EveryKey, IsHeavy: true, Run: intersection.list, Usage: "key ...", Summary: "Gives the members that all of the sets have."},
		{Name: "sunion", Arity: -2, Keys: EveryKey, IsHeavy: true, Run: union.list, Usage: "key ...", Summary: "Gives the members that any of the sets has."},
		{Name: "sdiff", Arity: -2, Keys: EveryKey, IsHeavy: true, Run: difference.list, Usage: "key ...", Summary: "Gives the members that only the first set has."},
		{Name: "sinterstore", Arity: -3, Access: Writes, Keys: EveryKey, IsHeavy: true, Run: intersection.store, Usage: "destination key ...", Summary: "Stores what SINTER gives."},
		{Name: "sunionstore", Arity: -3, Access: Writes, Keys: EveryKey, IsHeavy: true, Run: union.store, Usage: "destination key ...", Summary: "Stores what SUNION gives."},
		{Name: "sdiffstore", Arity: -3, Access: Writes, Keys: EveryKey, IsHeavy: true, Run: difference.store, Usage: "destination key ...", Summary: "Stores what SDIFF gives."},
	}
	scoreCombiningCommands = []Command{
		intersection.scoresCommand("zinterstore", "Stores the members that all of the sorted sets have."),
		union.scoresCommand("zunionstore", "Stores the members that any of the sorted sets has."),
	}
)

// combination is a way to make one set of several.
type combination uint8

const (
	intersection combination = iota
	union
	difference
)

// operand is a set, whose scores are all 1, or a sorted set. The other is empty.
type operand struct {
	set    *memberSet
	sorted *sortedSet
	weight float64
}

func (o operand) len() int { return o.set.len() + o.sorted.len() }

func (o operand) at(i int) member {
	if o.set.len() > 0 {
		return member{1, o.set.elements[i].name}
	}
	return o.sorted.memberAt(i)
}

func (o operand) score(name string) (float64, bool) {
	if i := find(&o.sorted.dictionary, name); i >= 0 {
		return o.sorted.elements[i].value, true
	}
	return 1, find(&o.set.dictionary, name) >= 0
}

func openOperands(v *txn.View, keys [][]byte, mayBeSorted bool) (operands []operand, err error) {
	for _, key := range keys {
		o := operand{sorted: new(sortedSet), weight: 1}
		o.set, err = open[memberSet](v, key)
		if err != nil && mayBeSorted {
			o.set = new(memberSet)
			o.sorted, err = open[sortedSet](v, key)
		}
		if err != nil {
			return nil, err
		}
		operands = append(operands, o)
	}
	return operands, nil
}

// scoring is how members' scores are weighed and joined.
type scoring struct {
	join       func(a, b float64) float64
	isCounting bool
}

func sum(a, b float64) float64 { return zeroIfNaN(a + b) }

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func (s scoring) weigh(score float64, o operand) float64 {
	if s.isCounting {
		return o.weight
	}
	return score * o.weight
}

// pacer polls a view now and then during work that input can make long.
type pacer struct {
	view  *txn.View
	steps int
	err   error
}

func (p *pacer) goesOn() bool {
	p.steps++
	if p.steps%4096 == 0 && p.err == nil {
		p.err = p.view.Interrupted()
	}
	return p.err == nil
}

// apply returns the members of the result. Like Redis it takes the smallest set first, which
// shows in the rounding of sums.
func (c combination) apply(v *txn.View, operands []operand, s scoring) (*dictionary[float64], error) {
	result, pace := new(dictionary[float64]), pacer{view: v}
	if c != difference {
		slices.SortStableFunc(operands, func(a, b operand) int { return cmp.Compare(a.len(), b.len()) })
	}
	sources, others := operands[:1], operands[1:]
	if c == union {
		sources, others = operands, nil
	}
	for _, source := range sources {
		for i := 0; i < source.len() && pace.goesOn(); i++ {
			m, isKept := source.at(i), true
			total := zeroIfNaN(s.weigh(m.score, source))
			for j := 0; j < len(others) && isKept && pace.goesOn(); j++ {
				score, isThere := others[j].score(m.name)
				total, isKept = s.join(total, s.weigh(score, others[j])), isThere == (c == intersection)
			}
			if at := find(result, m.name); at >= 0 {
				result.replaceAt(at, s.join(result.elements[at].value, total), nil)
			} else if isKept {
				result.add(m.name, total, nil)
			}
		}
		if result.len() > maxElements {
			return nil, errTooManyElements
		}
	}
	return result, pace.err
}

func (c combination) ofSets(v *txn.View, keys [][]byte) (*memberSet, error) {
	operands, err := openOperands(v, keys, false)
	if err != nil {
		return nil, err
	}
	members, err := c.apply(v, operands, scoring{join: sum})
	if err != nil {
		return nil, err
	}
	result := new(memberSet)
	for _, e := range members.elements {
		result.add(e.name, struct{}{}, nil)
	}
	return result, nil
}

func (c combination) list(v *txn.View, out *resp.Writer, keys [][]byte) error {
	result, err := c.ofSets(v, keys)
	if err == nil {
		result.writeAll(out, nil)
	}
	return err
}

func (c combination) store(v *txn.View, out *resp.Writer, keys [][]byte) error {
	result, err := c.ofSets(v, keys[1:])
	if err != nil {
		return err
	}
	return replace(v, out, keys[0], result)
}

// replace stores a new collection, whatever the key held, and writes its length.
func replace[T any, C collection[T]](v *txn.View, out *resp.Writer, key []byte, c C) error {
	out.Int(int64(c.len()))
	if c.len() == 0 && !v.Slot(key).Exists() {
		return nil
	}
	if err := v.NoteCopy(c.Size()); err != nil {
		return err
	}
	v.Put(key, shards.Entry{})
	return save(v, key, c)
}

func (c combination) scoresCommand(name, summary string) Command {
	findKeys := func(args [][]byte) ([][]byte, error) {
		switch n, err := resp.ParseInt(args[1]); {
		case err != nil:
			return nil, err
		case n < 1:
			return nil, resp.Error("ERR at least 1 input key is needed for '" + name + "' command")
		case n > int64(len(args)-2):
			return nil, resp.ErrSyntax
		default:
			return slices.Concat(args[:1], args[2:2+n]), nil
		}
	}
	run := func(v *txn.View, out *resp.Writer, args [][]byte) error {
		keys, err := findKeys(args)
		if err != nil {
			return err
		}
		return c.storeScores(v, out, keys, args[1+len(keys):])
	}
	return Command{Name: name, Arity: -4, Access: Writes, Keys: 1, CountAt: 2, FindKeys: findKeys, IsHeavy: true, Run: run, Usage: combineScoresUsage, Summary: summary}
}

func (c combination) storeScores(v *txn.View, out *resp.Writer, keys, options [][]byte) error {
	operands, err := openOperands(v, keys[1:], true)
	if err != nil {
		return err
	}
	s, err := parseScoring(options, operands)
	if err != nil {
		return err
	}
	members, err := c.apply(v, operands, s)
	if err != nil {
		return err
	}
	result, pace := new(sortedSet), pacer{view: v}
	for _, e := range members.elements {
		if !pace.goesOn() {
			return pace.err
		}
		result.insert(member{e.value + 0, e.name}, nil)
	}
	return replace(v, out, keys[0], result)
}

// The comparisons keep the first score when the second is NaN, as Redis's do.
var scorings = map[string]scoring{
	"SUM": {join: sum}, "COUNT": {join: sum, isCounting: true},
	"MIN": {join: func(a, b float64) float64 { return pick(b < a, b, a) }},
	"MAX": {join: func(a, b float64) float64 { return pick(b > a, b, a) }},
}

func pick(isFirst bool, first, second float64) float64 {
	if isFirst {
		return first
	}
	return second
}

// parseScoring also sets the operands' weights.
func parseScoring(options [][]byte, operands []operand) (s scoring, err error) {
	for s = scorings["SUM"]; len(options) > 0; {
		switch {
		case usertext.Is(options[0], "WEIGHTS") && len(options) > len(operands):
			for i := range operands {
				operands[i].weight, err = parseScore(options[1+i])
				if err != nil {
					return s, errWeight
				}
			}
			options = options[1+len(operands):]
		case usertext.Is(options[0], "AGGREGATE") && len(options) > 1:
			s = scoring{}
			for name, known := range scorings {
				if usertext.Is(options[1], name) {
					s = known
				}
			}
			if s.join == nil {
				return s, resp.ErrSyntax
			}
			options = options[2:]
		default:
			return s, resp.ErrSyntax
		}
	}
	return s, nil
}
