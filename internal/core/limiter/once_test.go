package limiter_test

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/testing/property"
)

// modelReceipt is all that a call with an id did.
type modelReceipt struct {
	calls       []modelCall
	reply       reply
	position    int
	forgottenAt int64
	isCancelled bool
	charges     [][]modelCharge // for each layer
}

type modelCharge struct {
	amount *big.Rat
	at     int64
	// isCounted is false for what was past the most debt.
	isCounted bool
	// life is the key's at the time, and ahead what the key held before.
	life  int
	ahead *big.Rat
}

// inBillionths rounds up.
func inBillionths(a *big.Rat) *big.Rat {
	down := floor(mul(a, whole(-1e9)))
	return new(big.Rat).SetFrac(down, big.NewInt(-1e9))
}

type modelIDs struct {
	keys     []*modelKey
	receipts map[string]*modelReceipt
}

// usedAt is what a call at a time finds on a key.
func (k *modelKey) usedAt(at int64) *big.Rat { return k.used(max(at, k.time)) }

func (r *modelReceipt) note(layer int, k *modelKey, asked, usedBefore *big.Rat, at int64) {
	counted := minus(k.usedAt(at), usedBefore)
	r.charges[layer] = append(r.charges[layer], modelCharge{counted, max(at, k.time), true, k.life, usedBefore}, modelCharge{amount: minus(asked, counted)})
}

func (m *modelIDs) decide(id string, calls []modelCall, now, keep int64) (reply, int, error) {
	if r := m.receipts[id]; r != nil && now < r.forgottenAt && !r.isCancelled {
		if !slices.EqualFunc(calls, r.calls, func(a, b modelCall) bool { return a.mode == b.mode && a.cost.Cmp(b.cost) == 0 }) {
			return reply{}, 0, limiter.ErrReusedID
		}
		again, elapsedMs := r.reply, max(0, calls[0].at-r.calls[0].at)/1000
		again.waitMs, again.resetMs = max(0, again.waitMs-elapsedMs), max(0, again.resetMs-elapsedMs)
		return again, r.position, nil
	}
	r := &modelReceipt{calls: calls, forgottenAt: now + keep, charges: make([][]modelCharge, len(calls))}
	var usedBefore []*big.Rat
	for _, k := range m.keys {
		usedBefore = append(usedBefore, k.usedAt(calls[0].at))
	}
	r.reply, r.position = decideAll(m.keys, calls)
	if r.reply.granted == 0 {
		return r.reply, r.position, nil
	}
	for i, call := range calls {
		if call.mode == "UPTO" {
			call.cost = whole(r.reply.granted)
		}
		r.note(i, m.keys[i], call.cost, usedBefore[i], call.at)
	}
	m.receipts[id] = r
	return r.reply, r.position, nil
}

func (m *modelIDs) settle(id string, calls []modelCall, now int64) (reply, int, error) {
	r := m.receipts[id]
	if r == nil || now >= r.forgottenAt {
		return reply{}, 0, limiter.ErrUnknownID
	}
	if mode := r.calls[0].mode; mode == "REFUND" || mode == "ATLEAST" {
		return reply{}, 0, limiter.ErrReusedID
	}
	replies := make([]reply, len(calls))
	for i, call := range calls {
		k, total := m.keys[i], whole(0)
		for _, c := range r.charges[i] {
			total = plus(total, c.amount)
		}
		if more, usedBefore := minus(call.cost, total), k.usedAt(call.at); more.Sign() > 0 {
			k.decide(modelCall{cost: more, mode: "FORCE", at: call.at})
			r.note(i, k, more, usedBefore, call.at)
		}
		excess := minus(total, call.cost)
		for j, c := range slices.Backward(r.charges[i]) {
			back := least(excess, c.amount)
			age := max(call.at, k.time) - c.at
			if c.isCounted && c.life == k.life {
				counting := c.amount
				if b, isBucket := k.meter.(*bucketMeter); isBucket {
					counting = inBillionths(minus(plus(inBillionths(c.ahead), c.amount), mul(b.perMicro, whole(age))))
				}
				k.decide(modelCall{cost: least(back, counting), mode: "REFUND", span: age, at: call.at})
			}
			r.charges[i][j].amount, excess = minus(c.amount, back), minus(excess, back)
		}
		replies[i] = k.decide(modelCall{cost: whole(0), at: call.at})
	}
	r.isCancelled = !slices.ContainsFunc(calls, func(call modelCall) bool { return call.cost.Sign() > 0 })
	answer, position := bindAllowed(replies, calls)
	return answer, position, nil
}

func drawLayers(t *rapid.T) (limits []drawnLimit, keys []*modelKey) {
	n, algorithms := pick(t, "layers", 1, 1, 3), everyAlgorithm
	if n > 1 {
		algorithms = []string{"TOKEN", "SWC", "LOG", "FIXED"}
	}
	for range n {
		l := drawLimit(t, algorithms...)
		limits, keys = append(limits, l), append(keys, l.modelKey)
	}
	return limits, keys
}

func TestIdsAndSettlingEqualTheModel(t *testing.T) {
	const week = 7 * 86400e6
	seen := map[string]int{}
	property.Check(t, func(t *rapid.T) {
		limits, keys := drawLayers(t)
		f, model := newFixture(t), modelIDs{keys, map[string]*modelReceipt{}}
		// With AT, time also goes backward, and windows end while the server's time all but stands.
		usesAt, at := rapid.Bool().Draw(t, "AT"), drawStart(t)
		f.now = at
		for i := 0; i < steps && at < lastServerTime; i++ {
			leader, options := pick(t, "leader", limits...), ""
			step := leader.drawSpan(t, "step") / 1000 / pick[int64](t, "divisor", 1, 16) * 1000
			if usesAt {
				at = max(1.4e15, at+pick[int64](t, "direction", 1, 1, 1, -1)*step)
				f.now, options = f.now+1000, fmt.Sprint(" AT ", at/1000)
			} else {
				at += step
				f.now = at
				for _, k := range keys {
					if k.usedAt(at).Sign() == 0 {
						k.life++
					}
				}
			}
			id, action := fmt.Sprint("r", i/6+pick(t, "id", 0, 1)), pick(t, "action", "ID", "ID", "repeat", "SETTLE", "SETTLE")
			shared := leader.drawCall(t, everyMode...)
			if action == "SETTLE" || len(limits) > 1 && (shared.mode == "MAXWAIT" || shared.mode == "UPTO") {
				shared.mode = ""
			}
			calls := make([]modelCall, len(limits))
			for i, l := range limits {
				calls[i] = modelCall{cost: l.drawCost(t, shared.mode), mode: shared.mode, span: shared.span}
			}
			if earlier := model.receipts[id]; action == "repeat" && earlier != nil {
				calls = slices.Clone(earlier.calls)
			}
			var layers []string
			for i, l := range limits {
				calls[i].at, layers = at, append(layers, fmt.Sprintf("k%d %s %s", i, l.algorithm, l.words(calls[i].cost)))
			}

			var want reply
			var wantPosition int
			var wantErr error
			if action == "SETTLE" {
				options += " SETTLE " + id
				want, wantPosition, wantErr = model.settle(id, calls, f.now)
			} else {
				keep := pick[int64](t, "keep", 5000, 600e6, week, week)
				options += strings.TrimSuffix(fmt.Sprintf(" ID %s KEEP %dms", id, keep/1000), " KEEP 600000ms")
				want, wantPosition, wantErr = model.decide(id, calls, f.now, keep)
			}
			line := strings.Join(layers, " AND ") + " " + calls[0].options() + options
			got, err := f.try(grammar.Layers, line)
			require.ErrorIs(t, err, wantErr, line)
			if err == nil {
				require.Equal(t, want, reply{got.Granted, got.Limit, got.Remaining, got.WaitMs, got.ResetMs}, line)
				require.Equal(t, wantPosition, got.Position, line)
			}
			switch {
			case err != nil:
				seen[err.Error()]++
			case got.IsRepeat:
				seen["repeat"]++
			case action == "SETTLE" && at-model.receipts[id].calls[0].at > leader.pace:
				seen["late settle of "+leader.algorithm]++
			case action == "SETTLE":
				seen["settle"]++
			}
			if i%8 == 0 {
				f.sweep()
			}
		}
	})
	assert.Len(t, seen, 4+len(everyAlgorithm), "%v", seen)
}

func TestAReceiptStaysSmallHoweverOftenItIsSettled(t *testing.T) {
	f := newFixture(t)
	f.now = 1.8e15
	f.decide("k FIXED 10000 1d 1 ID r")
	for cost := range 5000 {
		f.now += 1000
		f.decide(fmt.Sprint("k FIXED 10000 1d ", cost+2, " SETTLE r"))
	}
	f.sweep()
	assert.Less(t, f.store.Bytes(), int64(4<<10))
	assert.EqualValues(t, 9993, f.decide("k FIXED 10000 1d 7 SETTLE r").remaining)
}

func TestCancellingTakesBackOnlyWhatWasCounted(t *testing.T) {
	for _, limit := range []string{"k TOKEN 10 1/d ", "k FIXED 10 1d ", "k SWC 10 1d ", "k LOG 10 1d "} {
		f := newFixture(t)
		f.now = 1.8e15
		f.decide(limit + "4")
		for _, id := range []string{"a", "b", "c"} {
			f.decide(limit + "1e15 FORCE ID " + id)
		}
		for _, id := range []string{"a", "b", "c"} {
			f.decide(limit + "0 SETTLE " + id)
		}
		assert.EqualValues(t, 6, f.decide(limit+"0").remaining, limit)
	}
}
