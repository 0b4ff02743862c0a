package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/shards"
)

// Partitions is how many parts the slots are grouped into. Each is one stripe of a
// node's store, so that one lock covers both its keys and the right to them.
const Partitions = shards.Stripes

// SlotsPerPartition are consecutive.
const SlotsPerPartition = slot.Count / Partitions

// PartitionOf returns the partition of a key.
func PartitionOf(key []byte) uint8 { return uint8(shards.StripeOfSlot(slot.Of(key))) }

// State is what the members agree on through raft. A value is never changed:
// apply returns another. It does no I/O, and reads no clock.
type State struct {
	// ID tells this cluster from others. It is 0 until the partitions are first dealt.
	ID uint64
	// Index is that of the last command, and Version of the last that did more than
	// extend a lease.
	Index, Version uint64
	// Protocol is 0 for the first: see InForce.
	Protocol   Protocol `json:",omitempty"`
	Members    map[string]Member
	Partitions []Partition

	Scripts [][]byte
	// ScriptFlushes counts the times that Scripts has been emptied.
	ScriptFlushes uint64
	Libraries     Libraries `json:",omitzero"`
	Policies      Policies

	// Lost adds up all losses, and Losses are the last few.
	Lost   Extent `json:",omitzero"`
	Losses []Loss `json:",omitempty"`
}

// Policies is the contents of a policies file.
type Policies struct {
	Text []byte
	// From is the member whose file it is.
	From     string
	Modified time.Time
}

// Member is a node. Its name is the address that other nodes reach it at.
type Member struct {
	ClientAddr string
	// IP, if it gave one, is where its name leads, or soon will. No rule depends on it, so a
	// release that drops it stays in step.
	IP netip.Addr `json:",omitzero"`
	// Disk is drawn for each data directory, and Run for each start. Start counts those.
	Disk, Run, Start uint64
	// Renewal is the index of its last renewal, and Lease how long that is good for.
	Renewal uint64
	Lease   time.Duration
	// Renewals counts those of this run. By the second, it has shown that it can follow the log.
	Renewals uint64

	// IsUp says that it may hold a lease.
	IsUp bool
	// IsLeaving says that it is stopping, and IsRemoved that it is going for good.
	IsLeaving, IsRemoved bool
	// Offered is the digest of its own policies file, when last it told of one.
	Offered string

	// Applied is an index that it has said it had applied, and so had on its disk.
	Applied uint64 `json:",omitempty"`
	Description
}

// Description is what a member tells of itself, from the second protocol on.
type Description struct {
	// Speaks is its latest protocol.
	Speaks Protocol `json:",omitempty"`
	// Zone, unless empty, names the nodes that it may fail together with.
	Zone string `json:",omitempty"`
	// TLSAddr, unless empty, takes the place of its ClientAddr for clients that use TLS.
	TLSAddr       string `json:",omitempty"`
	IsDiskFailing bool   `json:",omitempty"`
	// HasOtherPolicies says that its file differs from the policies in force.
	HasOtherPolicies bool `json:",omitempty"`
}

// AddrFor returns where a client reaches the member.
func (m Member) AddrFor(usesTLS bool) string {
	if usesTLS && m.TLSAddr != "" {
		return m.TLSAddr
	}
	return m.ClientAddr
}

// sharesZone reports whether two members may fail together.
func (s *State) sharesZone(a, b string) bool {
	zone := s.Members[a].Zone
	return zone != "" && zone == s.Members[b].Zone
}

func (m Member) isEligible() bool { return m.IsUp && !m.IsLeaving && !m.IsRemoved }

// Partition is who holds one part of the keys.
type Partition struct {
	Primary string
	// Epoch rises with each change of primary.
	Epoch uint64
	// Replica is in sync, and can take over. Learner is still being filled, and then
	// replaces it. Either may be zero.
	Replica, Learner Copy
	// IsExact says that the replica equalled the primary when its token was issued,
	// so that its stream can begin without a dump.
	IsExact bool
	// IsMoving says that the primary must stop, and hand over to the replica.
	IsMoving bool
	// Former is the last replica, for as long as there is no other.
	Former Former `json:",omitzero"`
	// Home, unless empty, is the member that had it until that stopped or failed.
	Home string `json:",omitempty"`
}

// Former is a member that keeps its copy of a partition, though it no longer gets the
// changes. If the primary's directory is lost, that is far better than nothing.
type Former struct {
	Member string
	// AsOf is the index up to about which the copy is whole.
	AsOf uint64
}

// Copy is a member that follows a partition.
type Copy struct {
	Member string
	// Token names one unbroken stream of records to it. Records under any other are refused.
	Token uint64
}

func (p *Partition) isHeldBy(member string) bool {
	return p.Primary == member || p.Replica.Member == member || p.Learner.Member == member
}

// isKeptBy reports whether a member must keep what it has of the partition.
func (p *Partition) isKeptBy(member string) bool {
	return p.isHeldBy(member) || p.Former.Member == member
}

// promote makes the replica the primary, with the given replica of its own.
func (p *Partition) promote(replica Copy, isExact bool) {
	*p = Partition{Primary: p.Replica.Member, Epoch: p.Epoch + 1, Replica: replica, IsExact: isExact}
}

// dropReplica is the only way to call off a move. It spends the token, so that a
// handover which is still on its way cannot take effect after the primary has resumed.
func (p *Partition) dropReplica() { p.Replica, p.IsExact, p.IsMoving = Copy{}, false, false }

// isCurrent reports whether the state knows of this run of the member. Until then
// it tells of the member's past.
func (s *State) isCurrent(who run) bool {
	m, ok := s.Members[who.Member]
	return ok && m.Run == who.Run
}

// roleOf returns what a member's stripe must be. Serving also takes a lease.
func (s *State) roleOf(who run, partition int) shards.Role {
	switch {
	case s.Partitions == nil || !s.isCurrent(who) || s.Partitions[partition].Primary != who.Member:
		return shards.Following
	case s.Partitions[partition].IsMoving:
		return shards.Frozen
	}
	return shards.Serving
}

// Holdings counts the partitions that a member is primary of, and replica of.
func (s *State) Holdings(member string) (primaries, replicas int) {
	for _, p := range s.Partitions {
		if p.Primary == member {
			primaries++
		} else if p.Replica.Member == member {
			replicas++
		}
	}
	return primaries, replicas
}

// Names returns the members in order.
func (s *State) Names() []string { return slices.Sorted(maps.Keys(s.Members)) }

func (s *State) namesWhere(isMatch func(Member) bool) []string {
	return slices.DeleteFunc(s.Names(), func(name string) bool { return !isMatch(s.Members[name]) })
}

func (s *State) eligible() []string { return s.namesWhere(Member.isEligible) }
