package limiter

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// maxCharges bounds what a receipt keeps for one layer. Past it, the two oldest charges
// become one, with the earlier time.
const maxCharges = 8

// settle corrects each limit, from what the receipt says it was charged to the request's cost.
func (e *evaluation) settle() {
	for i := range e.request.limits() {
		layer := &e.request.Layers[i]
		e.call.Mode, e.call.Peek = algorithms.Force, false
		e.decideLayer(layer, algorithms.Amount{}, &e.call) // the answer, if nothing changes
		switch total := e.receipt.totalOf(e.layerName(i)); {
		case e.receipt.standing == notCharged && layer.Meter == nil, layer.isPlace():
		case total.Less(layer.Cost):
			e.chargeMore(i, layer.Cost.Minus(total))
		default:
			e.refundLatest(i, total.Minus(layer.Cost))
		}
	}
	e.receipt.charges = slices.DeleteFunc(e.receipt.charges, func(c charge) bool { return c.amount == algorithms.Amount{} })
	e.receipt.isCancelled = e.request.CostsNothing()
}

// CostsNothing goes by the places in flight only if there is no other limit. A settle frees its place at any cost.
func (r *Request) CostsNothing() bool {
	limits := r.limits()
	onlyPlaces := !slices.ContainsFunc(limits, func(l Layer) bool { return !l.isPlace() })
	return !slices.ContainsFunc(limits, func(l Layer) bool { return l.Cost != algorithms.Amount{} && (onlyPlaces || !l.isPlace()) })
}

func (e *evaluation) chargeMore(i int, amount algorithms.Amount) {
	if layer := &e.request.Layers[i]; layer.Meter != nil {
		layer.Meter.Raise(amount.Floor(), e.receipt.time, &layer.Decision)
	} else {
		e.decideLayer(layer, amount, &e.call)
		layer.WaitMs = 0 // it has acted already, so has no queue to wait in
	}
	e.noteCharge(i, amount)
	e.receipt.mergeOldest(e.layerName(i))
}

// refundLatest takes back charges, the latest first, each as of its own time.
func (e *evaluation) refundLatest(i int, amount algorithms.Amount) {
	name, hasChanged := e.layerName(i), false
	for j := len(e.receipt.charges) - 1; j >= 0 && amount != (algorithms.Amount{}); j-- {
		c := &e.receipt.charges[j]
		if c.layer != name {
			continue
		}
		left := c.amount.Minus(amount)
		refund := c.amount.Minus(left)
		if c.time != neverCounted {
			e.refund(i, refund, c)
			hasChanged = hasChanged || e.request.Layers[i].Changed
		}
		c.amount, amount = left, amount.Minus(refund)
	}
	e.request.Layers[i].Changed = hasChanged
}

func (e *evaluation) refund(i int, amount algorithms.Amount, c *charge) {
	layer := &e.request.Layers[i]
	if layer.Meter != nil {
		layer.Meter.Lower(amount.Floor(), c.time, e.receipt.time, &layer.Decision)
		return
	}
	e.call.Mode, e.call.Age = algorithms.Refund, max(0, e.layerTime(i)-c.time)
	e.decideLayer(layer, c.stillCounting(amount, layer, e.call.Age), &e.call)
	if c.incarnation == layer.Entry.Incarnation {
		e.refundDisplaced(layer, amount, e.call.Age)
	}
}

// stillCounting returns as much of an amount as the layer's key has of the charge. A window sees to its own part of that.
func (c *charge) stillCounting(amount algorithms.Amount, layer *Layer, age algorithms.Micros) algorithms.Amount {
	switch {
	case c.incarnation == 0:
	case c.incarnation != layer.Entry.Incarnation:
		return algorithms.Amount{}
	case layer.Rule.Algorithm.IsBucket():
		if left := layer.Rule.Rate.Drain(c.ahead.Plus(c.amount), age); left.Less(amount) {
			return left
		}
	}
	return amount
}

func (r *receipt) totalOf(layer uint32) (total algorithms.Amount) {
	for _, c := range r.charges {
		if c.layer == layer {
			total = total.Plus(c.amount)
		}
	}
	return total
}

func (r *receipt) mergeOldest(layer uint32) {
	own := make([]*charge, 0, maxCharges+2)
	for i := range r.charges {
		if r.charges[i].layer == layer {
			own = append(own, &r.charges[i])
		}
	}
	for ; len(own) > maxCharges; own = own[1:] {
		merged := *own[0]
		merged.time, merged.amount = min(own[0].time, own[1].time), own[0].amount.Plus(own[1].amount)
		*own[1] = merged
		own[0].amount = algorithms.Amount{}
	}
}
