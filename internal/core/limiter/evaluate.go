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
	store    *shards.Store
	request  *Request
	now      algorithms.Micros
	room     room
	shortage shards.Shortage
	// placeCall is what a call becomes for a layer that caps those in flight.
	call, placeCall algorithms.Call
	result          *Result
	mayWait         bool
	receipt         receipt
	receiptEntry    shards.Entry
	keyAsGiven      []byte
	// unspent has entries as they were before spendAll.
	unspent [MaxLayers]shards.Entry
}

// evaluate fills in the result, and updates the entries of the layers that then say Changed.
func (e *evaluation) evaluate() (err error) {
	r := e.request
	for i := range r.Layers {
		entry, asked := &r.Layers[i].Entry, r.Layers[i].Rule.Algorithm
		if r.Layers[i].OwnRule != nil {
			e.displace(&r.Layers[i])
		}
		switch {
		case entry.Kind == shards.Kind(asked):
		case entry.Kind == 0 && asked.HasObject() && e.call.Journal == nil: // a transaction would keep the object, and a store copies it
			first := &r.Layers[i].firstObject
			first.Algorithm, first.Bytes, entry.State.Object = asked, first.Bytes[:0], first
		case entry.Kind == 0:
		case r.Policy != nil:
			r.Layers[i].CarryOver()
		default:
			return WrongTypeError{Holds: AlgorithmOf(entry), Asked: asked}
		}
		if entry.Note != "" && r.Layers[i].OwnRule == nil && r.Policy != nil {
			e.restore(&r.Layers[i])
		}
	}
	e.shortage = 0
	if e.room != roomForAll {
		e.shortage = e.findShortage()
	}
	e.call.Mode, e.call.MaxWait, e.call.Age, e.call.Holder = r.Mode, r.MaxWait, r.Age, r.Holder
	if r.HasBan() {
		err = e.evaluateWithBan()
	} else {
		err = e.evaluateLimits(r.Layers)
	}
	if err == nil && r.isPaused() && e.mustYield(r.limits()) {
		e.overrule(r.Policy.PausedMs)
	}
	if err != nil || e.result.Granted > 0 || r.Peek {
		return err
	}
	for i := range r.limits() {
		e.noteDenial(&r.Layers[i])
	}
	if r.isShadow() {
		return e.chargeMeters()
	}
	return nil
}

// CarryOver makes an entry that something else wrote the layer's algorithm's. What a limit has spent stays spent.
func (l *Layer) CarryOver() {
	switch from, to := AlgorithmOf(&l.Entry), l.Rule.Algorithm; {
	case from == to:
	case from == 0 || from == algorithms.Lease || to == algorithms.Lease:
		l.Entry = shards.Entry{}
	default:
		l.Entry.Kind, l.Entry.State = shards.Kind(to), l.Entry.State.Convert(from, l.Rule)
	}
}

// noteDenial makes a key last as long as the denial says that it does, though it was charged under a shorter rule.
func (e *evaluation) noteDenial(layer *Layer) {
	entry, free := &layer.Entry, e.now+algorithms.Micros(layer.ResetMs)*algorithms.Millisecond
	if entry.Kind == 0 || entry.Replayed || e.request.HasAt || layer.Meter != nil || layer.IsLeftOut {
		return
	}
	if entry.Expires <= min(free, shards.Never)-algorithms.Millisecond { // by which ResetMs is rounded up
		entry.Expires, layer.Changed = free, true
		if isAtLimit(&layer.Decision, entry.Weight) {
			entry.Weight = shards.MaxWeight
		}
	}
}

// chargeMeters bills a call that is let in though it was denied. The answer stays that of the denial.
func (e *evaluation) chargeMeters() error {
	limits := e.request.limits()
	isMetered := func(l Layer) bool { return l.Meter != nil }
	if e.shortage != 0 && slices.ContainsFunc(limits, isMetered) {
		return e.refuse()
	}
	for i := range limits {
		if layer := &limits[i]; layer.Meter != nil {
			e.call.Mode, e.call.Peek = algorithms.Force, false
			e.decideLayer(layer, layer.Cost, &e.call)
		}
	}
	return nil
}

// evaluateLimits decides layers together, and answers with the tightest.
func (e *evaluation) evaluateLimits(limits []Layer) error {
	switch r := e.request; {
	case r.Settles:
		e.settle()
	case r.standsBack() && e.mustYield(limits):
		e.yield(limits)
		return nil
	case e.shortage != 0:
		if isAllowed := e.lookAt(limits); isAllowed {
			return e.refuse()
		}
	case len(limits) == 1: // which has nothing to take back
		e.call.Peek = r.Peek
		e.decideLayer(&limits[0], limits[0].Cost, &e.call)
	case r.Peek || !e.spendAll(limits):
		e.lookAt(limits)
	}
	for i := 0; e.request.Mode == algorithms.Refund && !e.request.Settles && !e.request.Peek && i < len(limits); i++ {
		e.refundDisplaced(&limits[i], limits[i].Cost, e.request.Age)
	}
	e.bind(limits)
	return nil
}

// spendAll spends from every layer, or else reports false and changes none. It spends at once
// where a copy can put the entry back, and only looks at the others until all have allowed the call.
func (e *evaluation) spendAll(limits []Layer) bool {
	var spent, lookedAt uint32
	for i := range limits {
		layer := &limits[i]
		e.call.Peek = layer.Meter != nil || layer.Rule.Algorithm.HasObject()
		if e.call.Peek {
			lookedAt |= 1 << i
		} else {
			spent, e.unspent[i] = spent|1<<i, layer.Entry
		}
		e.decideLayer(layer, layer.Cost, &e.call)
		if layer.Granted > 0 {
			continue
		}
		for ; spent != 0; spent &= spent - 1 {
			j := bits.TrailingZeros32(spent)
			limits[j].Entry = e.unspent[j]
		}
		return false
	}
	for e.call.Peek = false; lookedAt != 0; lookedAt &= lookedAt - 1 {
		layer := &limits[bits.TrailingZeros32(lookedAt)]
		e.decideLayer(layer, layer.Cost, &e.call)
	}
	return true
}

// lookAt decides each layer on its own, changes none, and reports whether all allow.
func (e *evaluation) lookAt(limits []Layer) (isAllowed bool) {
	e.call.Peek, isAllowed = true, true
	for i := range limits {
		layer := &limits[i]
		e.decideLayer(layer, layer.Cost, &e.call)
		isAllowed = isAllowed && layer.Granted > 0
	}
	return isAllowed
}

// decideLayer acts at the request's time if it has one, and otherwise at the server's. It
// sets the rest of an entry whose state it changes.
func (e *evaluation) decideLayer(layer *Layer, cost algorithms.Amount, call *algorithms.Call) {
	entry, isReplayed := &layer.Entry, true
	call.Cost = cost
	switch {
	case layer.Meter != nil && e.request.IsUnbilled && !call.Peek:
		layer.Meter.Withhold(cost.Floor(), &layer.Decision)
		return
	case layer.Meter != nil:
		layer.Meter.Decide(*call, &layer.Decision)
		layer.uncounted = algorithms.Amount{}
		return
	case layer.isPlace() && e.request.Policy != nil && call != &e.placeCall:
		e.decidePlace(layer, call.Peek)
		return
	case e.request.HasAt:
		call.Now = e.request.At
	case call.Mode == algorithms.Release && entry.Replayed:
		call.Now = entry.State.Time // by the server's clock, a lease taken with AT may be long over
	default:
		call.Now, isReplayed = e.now, false
	}
	algorithms.Decide(&entry.State, layer.Rule, call, &layer.Decision)
	if call.Mode == algorithms.Force {
		layer.uncounted = call.Uncounted
	}
	if !layer.Changed {
		return
	}
	entry.Expires = e.now + algorithms.Micros(layer.ResetMs)*algorithms.Millisecond
	if isReplayed {
		entry.Expires += replayLife
	}
	entry.Kind, entry.Replayed = shards.Kind(layer.Rule.Algorithm), isReplayed
	entry.Weight = max(weightAfter(&layer.Decision, layer.Cost.Floor()), entry.Weight&shards.Pinned)
}

// bind answers with the tightest layer.
func (e *evaluation) bind(limits []Layer) {
	binding, position := &limits[0], 1
	for i := 1; i < len(limits); i++ {
		if e.isTighter(&limits[i], binding) {
			binding, position = &limits[i], i+1
		}
	}
	r := e.result
	r.Decision, r.Position, r.Cause = binding.Decision, position, position
	r.Rule, r.Algorithm, r.Time = binding.Rule, binding.Rule.Algorithm, e.now
}

// isTighter reports whether layer a binds strictly before layer b: it is denied with a
// longer wait, or allowed with fewer calls of its cost left.
func (e *evaluation) isTighter(a, b *Layer) bool {
	switch aDenied, bDenied := a.Granted == 0, b.Granted == 0; {
	case aDenied && bDenied:
		return b.WaitMs != algorithms.Never && (a.WaitMs == algorithms.Never || a.WaitMs > b.WaitMs)
	case aDenied || bDenied:
		return aDenied
	case b.IsLeftOut:
		return !a.IsLeftOut
	}
	aCalls, bCalls := a.Cost.CallsIn(a.Remaining), b.Cost.CallsIn(b.Remaining)
	if e.request.ForHeaders && aCalls == bCalls && aCalls == (algorithms.CallsLeft{}) {
		return a.ResetMs > b.ResetMs
	}
	return aCalls.Less(bCalls)
}
