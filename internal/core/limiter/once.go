package limiter

import (
	"cmp"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/shards"
)

// Why a call with an id is refused. Nothing has changed.
var (
	ErrUnknownID = fault.New(fault.UnknownID, "the id is unknown: its call was denied or never came, or it is no longer remembered")
	ErrReusedID  = fault.New(fault.ReusedID, "the id was used for another call, with other costs, keys or mode")
)

// evaluateOnce is evaluate for a request with an id. It also keeps the id's receipt.
func (e *evaluation) evaluateOnce(space Keyspace, key *shards.Key) error {
	entry := &e.receiptEntry
	value := space.GetHidden(key, entry)
	wasPinned := entry.Weight == shards.Pinned
	e.result.IsDurable = e.result.IsDurable || wasPinned

	if e.result.IsDurable && !e.mayWait {
		return ErrBusy
	}
	if entry.Kind != 0 && e.result.IsDurable && !wasPinned && e.room != roomForAll { // it would pin what an earlier call did not
		e.shortage = e.findShortage()
		if e.shortage != 0 {
			return e.refuse()
		}
	}
	var err error
	switch {
	case entry.Kind != 0 && (e.request.Settles || !isCancelled(entry, value)):
		err = e.evaluateAgain(entry, value)
	case e.request.Settles:
		return ErrUnknownID
	default:
		err = e.evaluate()
		if err != nil || e.result.Granted == 0 && (!e.request.isShadow() || e.shortage != 0) {
			return err
		}
		e.writeReceipt()
		life := max(cmp.Or(e.request.Keep, DefaultKeep), e.request.longestLease())
		entry.Expires, entry.Weight = e.now+life, 0
		if e.request.Keep != 0 || life > DefaultKeep {
			entry.Weight = shards.KeptID
		}
	}
	if err != nil || e.result.IsRepeat && e.result.IsDurable == wasPinned {
		return err
	}
	if e.result.IsDurable {
		entry.Weight = shards.Pinned
	}
	var subject Subject
	if e.request.Policy != nil && e.store.IsUpgraded() {
		subject = e.request.Policy.Subject
	}
	value = e.receipt.encode(entry, subject)
	space.PutHidden(key, entry, value)
	return nil
}

// recallMemo returns nil if there is no sound receipt, which evaluateOnce then reports.
func (e *evaluation) recallMemo(space Keyspace, key *shards.Key) []byte {
	if value := space.GetHidden(key, &e.receiptEntry); value == nil || e.receipt.decode(&e.receiptEntry, value) != nil {
		return nil
	}
	return e.receipt.memo
}

// evaluateAgain answers a request whose id has a receipt.
func (e *evaluation) evaluateAgain(entry *shards.Entry, value []byte) error {
	r := &e.receipt
	r.setFingerprints(e.request)
	keys, terms := r.keys, r.terms
	switch err := r.decode(entry, value); {
	case err != nil:
		return err
	case keys != r.keys:
	case e.request.Settles && r.standing != notASpend:
		return e.evaluate()
	case !e.request.Settles && terms == r.terms:
		e.repeat()
		return nil
	}
	return ErrReusedID
}

func (e *evaluation) repeat() {
	r, result := &e.receipt, e.result
	elapsedMs := int64(max(0, e.callTime()-r.time) / algorithms.Millisecond)
	for i := range e.request.Layers {
		e.request.Layers[i].Decision = algorithms.Decision{}
	}
	if e.request.IsVerbose {
		e.lookAt(e.request.limits())
	}
	result.Decision, result.Position, result.Cause = r.answer, r.position, r.position
	result.WaitMs, result.ResetMs = max(0, result.WaitMs-elapsedMs), max(0, result.ResetMs-elapsedMs)
	result.Rule = e.request.Layers[min(max(r.position, 1), len(e.request.limits()))-1].Rule
	result.Algorithm, result.Time, result.IsRepeat = e.request.Layers[0].Rule.Algorithm, e.now, true
}

// writeReceipt describes the call that has just been evaluated.
func (e *evaluation) writeReceipt() {
	r, req := &e.receipt, e.request
	r.setFingerprints(req)
	r.memo = r.memo[:0]
	if req.Policy != nil {
		r.memo = append(r.memo, req.Policy.Memo...)
	}
	r.time, r.answer, r.position, r.charges = e.callTime(), e.result.Decision, e.result.Position, r.charges[:0]
	r.isCancelled = false
	switch {
	case r.answer.Granted == 0:
		r.standing, r.answer.Granted, r.answer.WaitMs = notCharged, 1, 0
		for i := range req.Layers {
			if layer := &req.Layers[i]; layer.Meter != nil {
				e.noteCharge(i, layer.Cost)
			}
		}
	case req.Mode == algorithms.Refund || req.Mode == algorithms.AtLeast:
		r.standing = notASpend
	case req.Mode == algorithms.UpTo:
		r.standing = charged
		e.noteCharge(0, algorithms.Units(r.answer.Granted))
	default:
		r.standing = charged
		for i := range req.limits() {
			if layer := &req.Layers[i]; !layer.isPlace() {
				e.noteCharge(i, layer.Cost)
			}
		}
	}
}

// noteCharge comes after the layer has been charged.
func (e *evaluation) noteCharge(i int, amount algorithms.Amount) {
	r, name := &e.receipt, e.layerName(i)
	var uncounted algorithms.Amount
	if e.call.Mode == algorithms.Force {
		uncounted = e.request.Layers[i].uncounted
		amount = amount.Minus(uncounted)
	}
	if amount != (algorithms.Amount{}) {
		r.charges = append(r.charges, charge{layer: name, time: e.layerTime(i), amount: amount})
		e.tieToKey(&r.charges[len(r.charges)-1], &e.request.Layers[i])
	}
	if uncounted != (algorithms.Amount{}) {
		r.charges = append(r.charges, charge{layer: name, time: neverCounted, amount: uncounted})
	}
}

// tieToKey notes what a settle needs to tell a charge from what others spend on a key of the same name.
func (e *evaluation) tieToKey(c *charge, layer *Layer) {
	if layer.Meter != nil || !e.store.IsUpgraded() {
		return
	}
	if layer.Entry.Incarnation == 0 {
		layer.Entry.Incarnation = 1 + rand.Uint32N(1<<28-1) // which takes four bytes as a varint
	}
	c.incarnation = layer.Entry.Incarnation
	if layer.Rule.Algorithm.IsBucket() {
		c.ahead = layer.Entry.State.Level().Minus(c.amount)
	}
}

// layerName is what a receipt knows a layer by.
func (e *evaluation) layerName(i int) uint32 {
	if e.request.Policy == nil {
		return uint32(i)
	}
	e.keyAsGiven = e.request.Policy.appendAsGiven(e.keyAsGiven[:0], e.request.Layers[i].Key.Name)
	return uint32(xxhash.Sum64(e.keyAsGiven))
}

func (e *evaluation) callTime() algorithms.Micros { return e.request.TimeAt(e.now) }

// layerTime is when the call acts on a layer, whose time does not run backward.
func (e *evaluation) layerTime(i int) algorithms.Micros {
	if meter := e.request.Layers[i].Meter; meter != nil {
		return meter.ChargedAt()
	}
	return max(e.callTime(), e.request.Layers[i].Entry.State.Time)
}
