package shards

import (
	"errors"
	"math"

	"github.com/rlserver/rlserver/algorithms"
)

// ErrNotServed reports a key that is not this store's to decide on, at least for now.
var ErrNotServed = errors.New("the key is not served here")

// Role is what a stripe is for, in a store that is one part of a cluster.
type Role uint8

// The roles. Keys of a stripe that is Following are not listed or counted.
const (
	Serving Role = iota
	Frozen
	Following
)

// followerLag holds back the time of a stripe that is Following. A patch that gives
// a key longer may arrive just after the key would have expired.
const followerLag = 10 * algorithms.Second

// IsPartitioned reports whether stripes have roles.
func (s *Store) IsPartitioned() bool { return s.options.StripeOf != nil }

// SetRole changes a stripe's role. Transactions that begin later see it.
func (s *Store) SetRole(i int, role Role) {
	stripe := &s.stripes[i]
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	if stripe.role != role {
		stripe.role, stripe.tenure = role, stripe.tenure+1
	}
}

// ExtendLease lets the stripes that are Serving serve until a time.
func (s *Store) ExtendLease(end algorithms.Micros) {
	for old := s.leaseEnd.Load(); old >= 0 && old < int64(end) && !s.leaseEnd.CompareAndSwap(old, int64(end)); {
		old = s.leaseEnd.Load()
	}
}

// EndLease stops all serving for good, and waits for the transactions under way.
func (s *Store) EndLease() {
	s.leaseEnd.Store(math.MinInt64)
	var all LockSet
	all.AddAll()
	s.Lock(&all, 0).Unlock()
}

// HasLease reports whether the lease lasts beyond a time.
func (s *Store) HasLease(now algorithms.Micros) bool { return int64(now) < s.leaseEnd.Load() }

// Tenure is 0 unless the key may be decided on. Otherwise it names the present spell
// in which it may.
func (tx *Tx) Tenure(key *Key) uint64 {
	if stripe := &tx.store.stripes[key.stripe]; tx.held.hasStripe(key.stripe) && stripe.role == Serving && tx.store.HasLease(tx.now) {
		return stripe.tenure + 1
	}
	return 0
}
