package limiter

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

const checkOptions = optionPeek | optionAt | optionForce | optionRefund | optionAnonymous

var (
	errLimitShape = errors.New("a limit is: token CAPACITY RATE, or swc, log or fixed with LIMIT WINDOW")
	errLeakyLimit = errors.New("a policy holds no leaky limit, since an HTTP answer cannot pace: use token")
)

// ErrWholeCost refuses a fraction that one of a policy's limits cannot take.
var ErrWholeCost = errors.New("expected a whole number, since the policy has a window among its limits")

// ParseLimit reads a layer of RL.ALL without its key and its cost:
// "ALGORITHM a b [FROMFIRST]".
func ParseLimit(text string) (algorithms.Rule, error) {
	words := bytes.Fields([]byte(text))
	if len(words) < 3 {
		return algorithms.Rule{}, errLimitShape
	}
	var l layer
	algorithm, err := parseAlgorithm(words[0])
	if algorithm == algorithms.Leaky {
		err = errLeakyLimit
	} else if err == nil {
		err = l.parseRule(algorithm, words[1], words[2])
	}
	rest := words[3:]
	if err == nil && len(rest) > 0 && optionNamed(rest[0]) == optionFromFirst {
		rest, err = rest[1:], setFromFirst(&l.rule)
	}
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%s is one word too many: %w; the cost comes with each call", usertext.Quote(rest[0]), errLimitShape)
	}
	return l.rule, err
}

// ParseCheck reads "[cost] [option ...]", and begins a request whose limits come
// from a policy, by AddLimit and then AddBan. In such a request, a key that holds
// another algorithm starts afresh.
func (r *Request) ParseCheck(args [][]byte) (err error) {
	r.reset()
	r.isCheck, r.call.Cost, r.names = true, algorithms.Units(1), r.names[:0]
	if len(args) > 0 && !isKeyword(args[0]) {
		if r.call.Cost, err = algorithms.ParseAmount(args[0]); err != nil {
			return costError(args[0], err, checkOptions)
		}
		args = args[1:]
	}
	return r.parseOptions(args, checkOptions)
}

// IsAnonymous reports whether the subject of a check is only an address.
func (r *Request) IsAnonymous() bool { return r.has(optionAnonymous) }

// MayLift reports whether the request could leave more of a limit free than there
// was: by a refund, or by moving a key's time.
func (r *Request) MayLift() bool { return r.has(optionRefund|optionAt) && !r.Peeks() }

// AddLimit adds a layer to a check. Its key is the parts, joined.
func (r *Request) AddLimit(rule *algorithms.Rule, keyParts ...[]byte) error {
	if !rule.Algorithm.IsBucket() && !r.call.Cost.IsWhole() {
		return invalid("cost", []byte(r.call.Cost.String()), ErrWholeCost)
	}
	r.addNamedLayer(rule, keyParts).cost = r.call.Cost
	return nil
}

// AddBan makes a denial that tried to spend deny the calls after it for so long.
// A ban is a window that lets in one denial.
func (r *Request) AddBan(length algorithms.Micros, keyParts ...[]byte) {
	r.addNamedLayer(&algorithms.Rule{Algorithm: algorithms.Fixed, Limit: algorithms.Units(1), Window: length, FromFirst: true}, keyParts)
	r.hasBan = true
}

func (r *Request) addNamedLayer(rule *algorithms.Rule, keyParts [][]byte) *layer {
	start := len(r.names)
	for _, part := range keyParts {
		r.names = append(r.names, part...)
	}
	l := r.nextLayer(r.names[start:])
	l.newRule(rule.Algorithm)
	l.rule = *rule
	return l
}

// evaluateWithBan is evaluateLimits for a request whose last layer is a ban.
// FORCE and REFUND settle what was let in before, so they go through it.
func (r *Request) evaluateWithBan(now algorithms.Micros, room room) (result *Result, err error) {
	all := r.layers
	ban := &all[len(all)-1]
	r.layers = all[:len(all)-1]
	defer func() { r.layers = all }()

	banCall := algorithms.Call{Now: r.call.Now, Peek: true}
	ban.decide(now, &banCall, r.has(optionAt))
	isBanned, settles := ban.decision.Granted == 0, r.has(optionForce|optionRefund)
	if isBanned && !settles {
		r.run(now, true)
		result = r.result(now)
	} else if result, err = r.evaluateLimits(now, room); err != nil {
		return result, err
	} else if !isBanned && (result.Granted > 0 || r.Peeks() || room == roomForNothing) {
		return result, nil
	}

	if isBanned {
		result.Cause = 0
	} else {
		banCall.Peek = false
		ban.decide(now, &banCall, r.has(optionAt))
	}
	r.banned = algorithms.Decision{Limit: result.Limit, WaitMs: result.WaitMs, ResetMs: max(result.ResetMs, ban.decision.ResetMs)}
	if settles {
		r.banned.Granted = 1
	} else if result.WaitMs != algorithms.Never {
		r.banned.WaitMs = max(result.WaitMs, ban.decision.ResetMs)
	}
	result.Decision, result.Layer = &r.banned, 0
	return result, nil
}

// startAfresh forgets what another algorithm left under a check's keys.
func (r *Request) startAfresh() {
	for i := range r.layers {
		if l := &r.layers[i]; l.entry.Kind != shards.Kind(l.rule.Algorithm) {
			l.entry = shards.Entry{}
		}
	}
}
