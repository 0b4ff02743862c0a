package shards

import "github.com/rlserver/rlserver/internal/base/fault"

// While a cluster has nodes of the previous release, the store writes only what those can read.
// Whatever has to hold back meanwhile, in any package, asks IsUpgraded.

// ErrNotUpgraded refuses what the nodes of an older release could not keep, or take part in.
var ErrNotUpgraded = fault.New(fault.TryAgain, "that needs every node of the cluster to be up on this release first")

// IsUpgraded reports whether all who read the store's records know the latest format.
func (s *Store) IsUpgraded() bool { return s.changes.format.Load() >= uint32(LatestFormat) }
