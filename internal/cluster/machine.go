package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// machine is the node as raft's state machine. It brings the node into line with
// each state before it takes the next command.
type machine Node

// Apply returns the command's refusal, if any.
func (m *machine) Apply(entry *raft.Log) any {
	n := (*Node)(m)
	var c command
	if err := json.Unmarshal(entry.Data, &c); err != nil {
		return err
	}
	if c.Protocol > LatestProtocol && !m.isOutdated {
		m.isOutdated = true
		n.failed(newerProtocolError(c.Protocol))
	}
	if m.isOutdated {
		return errOldRelease
	}
	c.at = entry.AppendedAt
	next, refusal := n.State().apply(&c, entry.Index)
	n.adopt(next)
	if end := leaseEnd(&c, n.self, next); end != 0 {
		n.Store.ExtendLease(end)
	}
	n.changed.broadcast()
	return refusal
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) { return stateSnapshot{(*Node)(m).State()}, nil }

func (m *machine) Restore(r io.ReadCloser) error {
	next := new(State)
	if err := json.NewDecoder(r).Decode(next); err != nil {
		return err
	}
	if next.Protocol > LatestProtocol {
		return newerProtocolError(next.Protocol)
	}
	(*Node)(m).adopt(next)
	m.changed.broadcast()
	return nil
}

type stateSnapshot struct{ *State }

func (s stateSnapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s.State); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (stateSnapshot) Release() {}

// adopt makes a state the node's own.
func (n *Node) adopt(next *State) {
	old := n.State()
	if next.Version == old.Version {
		n.state.Store(next)
		return
	}
	n.adoptMembers(old, next)
	if next.isCurrent(n.self) { // and not an entry that is being replayed
		n.adoptShared(next)
		n.logLosses(old, next)
	}

	n.following.Lock()
	defer n.following.Unlock()
	n.feeds.adopt(next)
	for i := range next.Partitions {
		// Only a change takes the stripe's lock, which a transaction on all keys may have for long.
		if role := next.roleOf(n.self, i); role != old.roleOf(n.self, i) {
			n.Store.SetRole(i, role)
		}
		mayHaveKeys := !old.isCurrent(n.self) || old.Partitions == nil || old.Partitions[i].isKeptBy(n.Addr)
		if next.isCurrent(n.self) && mayHaveKeys && !next.Partitions[i].isKeptBy(n.Addr) {
			n.Store.ClearStripe(i)
		}
	}
	n.state.Store(next)
	n.routes.Store(routesOf(next, n.self))
}

func (n *Node) adoptMembers(old, next *State) {
	for name, m := range next.Members {
		was := old.Members[name]
		if m.Run == was.Run && m.IsUp == was.IsUp || !next.isCurrent(n.self) {
			continue
		}
		hasFailed := !m.IsUp && m.Run != 0
		if hasFailed || m.Run != was.Run {
			n.pool.forget(name, hasFailed)
		}
		switch {
		case hasFailed:
			n.Logger.Warn("a node has failed: its lease ran out", "node", name)
		case m.IsUp:
			n.Logger.Info("a node is up", "node", name)
		default:
			n.Logger.Info("a node has stopped", "node", name)
		}
	}
}

// adoptShared brings the scripts, libraries and policies up to date.
func (n *Node) adoptShared(next *State) {
	last := n.shared
	n.shared = next
	if last == nil {
		last = &State{}
	}
	known := len(last.Scripts)
	if next.ScriptFlushes != last.ScriptFlushes {
		known = 0
		n.Host.FlushScripts()
	}
	for _, source := range next.Scripts[known:] {
		n.Host.LoadScript(source)
	}
	if next.Libraries.Index != last.Libraries.Index {
		n.Host.SetLibraries(next.Libraries.Sources, next.Libraries.loadedSince(last.Libraries.Index))
	}
	if bytes.Equal(next.Policies.Text, last.Policies.Text) {
		return
	}
	policies := new(next.Policies)
	if last.Version == 0 { // it serves nothing yet, and must not before it has them
		n.Host.SetPolicies(*policies)
		n.loadedPolicies.Store(policies)
	}
	n.wantedPolicies.Store(policies)
}

func (n *Node) logLosses(old, next *State) {
	if next.Lost == old.Lost {
		return
	}
	what := next.Losses[len(next.Losses)-1].String()
	if next.Lost.All > old.Lost.All {
		n.Logger.Error("keys have been lost, and their limits with them", "what", what)
	} else {
		n.Logger.Warn("recent spends may have been lost", "what", what)
	}
}
