package limiter

import "github.com/rlserver/rlserver/algorithms"

// Among other layers, a lease caps the calls in flight. A call whose layer has a cost takes a
// place under its id, and gives it up when it is settled.

func (l *Layer) isPlace() bool { return l.Rule.Algorithm == algorithms.Lease }

// longestLease is how long the request's id may hold a place, and so must be remembered.
func (r *Request) longestLease() (longest algorithms.Micros) {
	for i := range r.Layers {
		if layer := &r.Layers[i]; layer.isPlace() {
			longest = max(longest, layer.Rule.Window)
		}
	}
	return longest
}

// decidePlace decides such a layer. A call that must pass does so without a place, if none is free.
func (e *evaluation) decidePlace(layer *Layer, peek bool) {
	r, wantsPlace := e.request, layer.Cost != algorithms.Amount{}
	e.placeCall = algorithms.Call{Holder: r.ID, Journal: e.call.Journal, Peek: peek || !wantsPlace && !r.Settles}
	if r.Settles {
		e.placeCall.Mode = algorithms.Release
	}
	e.decideLayer(layer, algorithms.Amount{}, &e.placeCall)
	if !wantsPlace || r.alwaysPasses() {
		layer.Granted, layer.WaitMs = 1, 0
	}
}
