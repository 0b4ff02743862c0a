package survey

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/top"
)

// Report is all nodes' answers, added up.
type Report struct {
	// History has one for each second, oldest first.
	History                 []engine.Counts
	MostDenied, MostAllowed []top.Entry
	// MostShadowed are those that a shadow policy would have denied.
	MostShadowed []top.Entry
	Nodes        []Node
	// Cluster is nil on a server that is on its own.
	Cluster *Cluster

	answers map[string]answer
}

// Node is one server's health.
type Node struct {
	// Name is empty outside a cluster.
	Name             string   `json:"name"`
	State            string   `json:"state"`
	Problem          string   `json:"problem"`
	Version          string   `json:"version"`
	UptimeSeconds    int64    `json:"uptimeSeconds"`
	Keys             int      `json:"keys"`
	Accounts         int      `json:"accounts"` // records of assignments, usage and per limits
	Connections      int      `json:"connections"`
	MemoryBytes      int64    `json:"memoryBytes"`
	MaxMemoryBytes   int64    `json:"maxMemoryBytes"`
	Evictions        int64    `json:"evictions"`
	Fillers          []Filler `json:"fillers"`
	HasStalePolicies bool     `json:"hasStalePolicies"`
	HasOtherPolicies bool     `json:"hasOtherPolicies"`
	// ReloadedMs is how long ago other policies came into force, or 0 if none have since the start.
	ReloadedMs int64    `json:"reloadedMs"`
	Storage    *Storage `json:"storage"`
	IsLeader   bool     `json:"isLeader"`
	Primaries  int      `json:"primaries"`
	Replicas   int      `json:"replicas"`
}

// Filler is one user's calls under a policy, or under none, that fill a node's memory.
type Filler struct {
	User   string `json:"user"`
	Policy string `json:"policy"`
	// Subject is empty unless one has been refused for a share of its own.
	Subject  string `json:"subject"`
	Bytes    int64  `json:"bytes"`
	Refusals int64  `json:"refusals"`
}

// Storage is a node's directory.
type Storage struct {
	Bytes int64  `json:"bytes"`
	LagMs int64  `json:"lagMs"`
	Error string `json:"error"`
}

// Cluster counts partitions.
type Cluster struct {
	Problem     string `json:"problem"`
	HasNoQuorum bool   `json:"hasNoQuorum"`
	Unserved    int    `json:"unserved"`
	Unprotected int    `json:"unprotected"`
	Moving      int    `json:"moving"`
}

// Report surveys every node, for what a user may see.
func (s *Surveyor) Report(user *access.User) Report {
	const listLength = 10
	answers := s.ask(question{Lists: [][]engine.Verdict{{engine.Denied}, {engine.Allowed}}, Count: listLength, Prefixes: user.Prefixes, WantsOverview: true})
	r := Report{
		History: make([]engine.Counts, engine.HistoryLength), Nodes: []Node{answers[""].Node}, answers: answers,
		MostDenied: heaviestIn(answers, 0, listLength), MostAllowed: heaviestIn(answers, 1, listLength),
	}
	for _, a := range answers {
		r.MostShadowed = top.Heaviest(append(r.MostShadowed, a.Shadowed...), listLength)
		for i := range min(len(a.History), len(r.History)) {
			r.History[i].Add(a.History[i])
		}
	}
	if s.Cluster != nil {
		r.Cluster, r.Nodes = s.describeCluster(answers)
	}
	for i := 0; user.Prefixes != nil && i < len(r.Nodes); i++ {
		r.Nodes[i].Fillers = slices.DeleteFunc(r.Nodes[i].Fillers, func(f Filler) bool { return f.User != user.Name })
	}
	return r
}

// CountsOf returns the checks in which a policy's limit bound. Those in which none did, as
// under a ban, are under "".
func (r *Report) CountsOf(policy, limit string) (counts engine.Counts) {
	for _, a := range r.answers {
		counts.Add(a.Policies[policy][limit])
	}
	return counts
}

func (s *Surveyor) describeCluster(answers map[string]answer) (*Cluster, []Node) {
	status := s.Cluster.Status()
	var nodes []Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(status.State.Names(), s.Cluster.Addr)))) {
		a, hasAnswered := answers[name]
		node := a.Node
		node.Name, node.State, node.IsLeader = name, status.ConditionOf(name), name == status.Leader
		node.Primaries, node.Replicas = status.State.Holdings(name)
		if !hasAnswered {
			node.State, node.Problem = "down", "it does not answer, so its figures are left out"
		}
		nodes = append(nodes, node)
	}
	health := status.Health()
	return &Cluster{Problem: status.Problem, HasNoQuorum: status.HasNoQuorum, Unserved: health.Unserved, Unprotected: health.Unprotected, Moving: health.Changing}, nodes
}
