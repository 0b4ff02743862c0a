// Package algorithms holds the rate-limiting arithmetic.
//
// [Decide] maps a key's state, a rule and a call to a new state and a decision.
// It depends on nothing else: it takes no lock, reads no clock and does no I/O.
//
// No floating point is involved. Decisions equal those of exact fractions,
// except that a [Rate] may be rounded up by one part in 10^15.
package algorithms
