package algorithms

import (
	"github.com/rlserver/rlserver/internal/base/codec"
)

// MaxPackedSize holds a log of 32 entries, or five leases whose holders are UUIDs.
const MaxPackedSize = 256

// Packed is a short log or a few leases, as bytes that a store can keep beside the key.
// Decide replaces it with a tree once it would outgrow MaxPackedSize.
type Packed struct {
	Algorithm Algorithm
	Bytes     []byte
}

// Size implements Object.
func (p *Packed) Size() int { return len(p.Bytes) }

// AppendWhole implements Object. It writes what the tree of the same contents would.
func (p *Packed) AppendWhole(buf []byte, _ *codec.Cutter) []byte {
	if p.Algorithm == Log {
		return appendLog(buf, (*packedLog)(p), 0)
	}
	for holder, end := range (*packedLeases)(p).all() {
		buf = appendLease(buf, holder, end)
	}
	return buf
}

// AppendChanges implements Object. It is too small for them to be worth tracking.
func (*Packed) AppendChanges(buf []byte) ([]byte, bool) { return buf, false }

// TrackChanges implements Object.
func (*Packed) TrackChanges() {}

// Apply implements Object. Encodings go into the trees that NewObject returns, and then through Pack.
func (*Packed) Apply([]byte) error { return codec.ErrMalformed }

// Pack returns a log or a set of leases as a Packed if it fits, and any other object as it is.
func Pack(object Object) Object {
	switch tree := object.(type) {
	case *logTree:
		log := &packedLog{Algorithm: Log}
		for i := tree.head; i < len(tree.entries); i++ {
			t, amount := tree.at(i)
			if !log.fits(t, amount) {
				return object
			}
			log.put(log.end(), t, amount, nil)
		}
		return (*Packed)(log)
	case *leaseTree:
		leases := &packedLeases{Algorithm: Lease}
		for holder, l := range tree.byHolder {
			if !leases.fits([]byte(holder)) {
				return object
			}
			leases.insert([]byte(holder), l.end, nil)
		}
		return (*Packed)(leases)
	}
	return object
}
