package limiter

import (
	"math/bits"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// replayLife is added to the life of a key written with AT. Its time does not
// pass at the server's pace, so the caller needs a while to come back to it.
const replayLife = algorithms.Minute

// evaluation is a request with its keys' entries in hand. It takes no lock.
type evaluation struct {
	request      *Request
	entries      [MaxLayers + 1]shards.Entry // one for each layer
	now          algorithms.Micros
	room         room
	call         algorithms.Call
	result       *Result
	mayWait      bool
	receipt      receipt
	receiptEntry shards.Entry
	// keepsSubjects says that all who read the store's receipts know of those.
	keepsSubjects bool
	// unspent has entries as they were before spendAll.
	unspent [MaxLayers]shards.Entry
	// uncounted has what the last Force of each layer left out.
	uncounted [MaxLayers + 1]algorithms.Amount
}

// evaluate fills in the result, and updates the entries whose decisions say Changed.
func (e *evaluation) evaluate() error {
	r := e.request
	for i := range r.Layers {
		entry, asked := &e.entries[i], r.Layers[i].Rule.Algorithm
		switch {
		case entry.Kind == 0 || entry.Kind == shards.Kind(asked):
		case r.Replaces:
			*entry = shards.Entry{}
		default:
			return WrongTypeError{Holds: AlgorithmOf(entry), Asked: asked}
		}
	}
	e.call.Mode, e.call.MaxWait, e.call.Age, e.call.Holder = r.Mode, r.MaxWait, r.Age, r.Holder
	var err error
	if r.Ban != nil {
		err = e.evaluateWithBan()
	} else {
		err = e.evaluateLimits(len(r.Layers))
	}
	if err == nil && r.IsShadow && !r.Peek && e.result.Granted == 0 {
		return e.chargeMeters()
	}
	return err
}

// chargeMeters bills a call that is let in though it was denied. The answer stays that of the denial.
func (e *evaluation) chargeMeters() error {
	layers := e.request.Layers
	isMetered := func(l Layer) bool { return l.Meter != nil }
	if e.room != roomForAll && slices.ContainsFunc(layers, isMetered) && e.lacksRoom(len(e.request.limits())) {
		return ErrOutOfMemory
	}
	for i, layer := range layers {
		if isMetered(layer) {
			e.call.Mode, e.call.Peek = algorithms.Force, false
			e.decideLayer(i, layer.Cost, &e.call)
		}
	}
	return nil
}

// evaluateLimits decides the first n layers together.
func (e *evaluation) evaluateLimits(n int) error {
	switch r := e.request; {
	case r.Settles:
		e.settle()
	case e.room != roomForAll && e.lacksRoom(n):
		if isAllowed := e.decideEach(n, true); isAllowed {
			return ErrOutOfMemory
		}
	case r.Peek:
		e.decideEach(n, true)
	default:
		e.spendAll(n)
	}
	e.bind(n)
	return nil
}

// spendAll spends from the first n layers, or from none. It spends at once from the last, and from
// any whose entry a copy can put back. It only looks at the others, until all have allowed the call.
func (e *evaluation) spendAll(n int) {
	layers, last := e.request.Layers[:n], n-1
	var lookedAt uint32
	for i := range layers {
		layer := &layers[i]
		e.call.Peek = i < last && (layer.Meter != nil || layer.Rule.Algorithm.HasObject())
		if e.call.Peek {
			lookedAt |= 1 << i
		}
		if i < last {
			e.unspent[i] = e.entries[i]
		}
		if e.decideLayer(i, layer.Cost, &e.call).Granted > 0 {
			continue
		}
		if n > 1 {
			copy(e.entries[:], e.unspent[:min(i+1, last)])
			clear(e.unspent[:last])
			e.decideEach(n, true)
		}
		return
	}
	for ; lookedAt != 0; lookedAt &= lookedAt - 1 {
		i := bits.TrailingZeros32(lookedAt)
		e.unspent[i].State.Object = nil
		e.decideLayer(i, layers[i].Cost, &e.call)
	}
}

// decideEach decides the first n layers, each on its own, and reports whether all allow.
func (e *evaluation) decideEach(n int, peek bool) (isAllowed bool) {
	e.call.Peek, isAllowed = peek, true
	for i := range n {
		isAllowed = e.decideLayer(i, e.request.Layers[i].Cost, &e.call).Granted > 0 && isAllowed
	}
	return isAllowed
}

func (e *evaluation) decideLayer(i int, cost algorithms.Amount, call *algorithms.Call) *algorithms.Decision {
	if e.request.IDOwner != nil && e.request.Layers[i].isPlace() {
		return e.decidePlace(i, call.Peek)
	}
	call.Cost = cost
	return e.runAlgorithm(i, call)
}

// runAlgorithm acts at the request's time if it has one, and otherwise at the server's. It
// sets the rest of an entry whose state it changes.
func (e *evaluation) runAlgorithm(i int, call *algorithms.Call) *algorithms.Decision {
	layer, entry, decision := &e.request.Layers[i], &e.entries[i], &e.result.Layers[i]
	if layer.Meter != nil {
		layer.Meter.Decide(*call, decision)
		e.uncounted[i] = algorithms.Amount{}
		return decision
	}
	extraLife := replayLife
	switch {
	case e.request.HasAt:
		call.Now = e.request.At
	case call.Mode == algorithms.Release && entry.Replayed:
		call.Now = entry.State.Time // by the server's clock, a lease taken with AT may be long over
	default:
		call.Now, extraLife = e.now, 0
	}
	algorithms.Decide(&entry.State, layer.Rule, call, decision)
	if call.Mode == algorithms.Force {
		e.uncounted[i] = call.Uncounted
	}
	if decision.Changed {
		entry.Expires = e.now + algorithms.Micros(decision.ResetMs)*algorithms.Millisecond + extraLife
		entry.Kind, entry.Replayed = shards.Kind(layer.Rule.Algorithm), extraLife != 0
		entry.Weight = max(weightAfter(decision, layer.Cost.Floor()), entry.Weight&shards.Pinned)
	}
	return decision
}

// bind answers with the tightest of the first n layers.
func (e *evaluation) bind(n int) {
	binding := 0
	for i := 1; i < n; i++ {
		if e.isTighter(i, binding) {
			binding = i
		}
	}
	r := e.result
	r.Decision, r.Position, r.Cause = r.Layers[binding], binding+1, binding+1
	r.Rule = e.request.Layers[binding].Rule
	r.Algorithm, r.Time = r.Rule.Algorithm, e.now
}

// isTighter reports whether layer i binds strictly before layer j: it is denied with a
// longer wait, or allowed with fewer calls of its cost left.
func (e *evaluation) isTighter(i, j int) bool {
	a, b := &e.result.Layers[i], &e.result.Layers[j]
	switch aDenied, bDenied := a.Granted == 0, b.Granted == 0; {
	case aDenied && bDenied:
		return b.WaitMs != algorithms.Never && (a.WaitMs == algorithms.Never || a.WaitMs > b.WaitMs)
	case aDenied || bDenied:
		return aDenied
	case e.request.Layers[j].IsLeftOut:
		return !e.request.Layers[i].IsLeftOut
	}
	aCalls, bCalls := e.request.Layers[i].Cost.CallsIn(a.Remaining), e.request.Layers[j].Cost.CallsIn(b.Remaining)
	if e.request.ForHeaders && aCalls == bCalls && aCalls == (algorithms.CallsLeft{}) {
		return a.ResetMs > b.ResetMs
	}
	return aCalls.Less(bCalls)
}
