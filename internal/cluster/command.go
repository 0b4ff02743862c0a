package cluster

import (
	"net/netip"
	"time"
)

// command is an entry in raft's log, in JSON. It has one of the fields after From.
// All are safe to send twice.
type command struct {
	// Protocol is the first that has the command.
	Protocol Protocol `json:",omitempty"`
	// at is when the leader took it.
	at   time.Time
	From run `json:",omitzero"`

	// What a member says of itself.
	Hello    *hello       `json:",omitempty"`
	Renew    *renewal     `json:",omitempty"`
	Leave    bool         `json:",omitempty"` // it wants its partitions taken
	Goodbye  bool         `json:",omitempty"` // it has stopped deciding
	Offer    *offer       `json:",omitempty"`
	Describe *Description `json:",omitempty"`

	// What a primary says of its streams.
	Synced  []report `json:",omitempty"` // the learner has everything, on disk
	Broken  []report `json:",omitempty"` // the copy has missed records
	Drained []report `json:",omitempty"` // the replica of a moving partition has everything

	LoadScript   *[]byte   `json:",omitempty"`
	FlushScripts bool      `json:",omitempty"`
	SetPolicies  *Policies `json:",omitempty"`

	EditLibraries *libraryEdit `json:",omitempty"`

	// From the leader, or an operator.
	Expire    *expiry    `json:",omitempty"`
	Rebalance *rebalance `json:"Plan,omitempty"` // stored logs and older nodes have this name
	Upgrade   *upgrade   `json:",omitempty"`
	Remove    string     `json:",omitempty"`
	Forget    string     `json:",omitempty"`
}

// run is one process of a member.
type run struct {
	Member string
	Run    uint64
}

type hello struct {
	ClientAddr  string
	IP          netip.Addr `json:",omitzero"`
	Disk, Start uint64
	// WasMember says that the directory has been in this cluster.
	WasMember bool
	// WasClean says that the last run saved all that it decided.
	WasClean bool
	Lease    time.Duration

	// The rest counts from the second protocol on.
	Description Description
	// LogIndex is where the directory's copy of raft's log ends, or 0 if it has none.
	LogIndex uint64
}

type renewal struct {
	// Sent is the sender's own time, in µs, which means nothing to others.
	Sent int64
	// Applied is the index of the last command that it has applied.
	Applied uint64 `json:",omitempty"`
}

type offer struct {
	Digest string
	Text   []byte
	// Modified is when the file was changed, and IsLive says that the node saw that happen.
	Modified time.Time
	IsLive   bool
}

type report struct {
	Partition uint8
	Copy      Copy
}

// expiry is void if the member has renewed since.
type expiry struct {
	Member  string
	Renewal uint64
}

type upgrade struct {
	// Version is that of the state whose members were asked.
	Version uint64
	To      Protocol
}

type rebalance struct {
	// Version is that of the state which it was made for.
	Version uint64
	// ID is for a cluster that has none yet.
	ID    uint64
	Moves []move
}

// move with a Primary starts the partition there, with whatever that has of it. With only a Follower it
// names a learner. With neither, it asks for a handover.
type move struct {
	Partition         uint8
	Primary, Follower string `json:",omitempty"`
}
