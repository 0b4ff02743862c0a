package server

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/top"
	"github.com/rlserver/rlserver/internal/web"
)

// question is what every node is asked, for RL.TOP or the dashboard.
type question struct {
	// Lists has the outcomes to add up for each list of the heaviest names.
	Lists [][]outcome
	Count int
	// Prefixes are the asker's.
	Prefixes      []string
	WantsOverview bool
}

type answer struct {
	Lists    [][]top.Entry
	Node     web.Node
	History  []web.Counts
	Policies map[string]map[string]web.Counts
}

func (s *Server) answer(q question) (a answer) {
	asker := access.User{Prefixes: q.Prefixes}
	for _, outcomes := range q.Lists {
		var entries []top.Entry
		for _, o := range outcomes {
			entries = append(entries, s.activity.heaviest[o].Entries()...)
		}
		a.Lists = append(a.Lists, top.Heaviest(slices.DeleteFunc(entries, func(e top.Entry) bool { return !asker.MayUse(e.Name) }), q.Count))
	}
	if !q.WantsOverview {
		return a
	}
	a.Node, a.History, a.Policies = s.describeNode(), s.activity.recent(), map[string]map[string]web.Counts{}
	for _, p := range s.policies.Load().All() {
		a.Policies[p.Name] = map[string]web.Counts{}
		for limit, counters := range p.Counts() {
			a.Policies[p.Name][limit] = web.Counts{
				Allowed: counters[policy.Allowed].Load(), Denied: counters[policy.Denied].Load(), WouldDeny: counters[policy.WouldDeny].Load(),
			}
		}
	}
	return a
}

func (s *Server) describeNode() web.Node {
	connections, _ := s.clients.count()
	node := web.Node{
		State: "up", Version: s.config.Version, UptimeSeconds: int64(time.Since(s.started).Seconds()), Keys: s.keyCount(), Connections: connections,
		MemoryBytes: s.store.Bytes(), MaxMemoryBytes: s.config.MaxMemory, Evictions: s.store.Evictions(), HasStalePolicies: s.policyFile.isBroken.Load(),
	}
	if err := s.readiness(); err != nil {
		node.Problem = err.Error()
	}
	if storage := s.storage.Load(); storage != nil {
		status := storage.Status()
		if node.Storage = (&web.Storage{Bytes: status.Bytes, LagMs: status.SyncLag.Milliseconds()}); status.Err != nil {
			node.Storage.Error = status.Err.Error()
		}
	}
	return node
}

// Answer implements cluster.Host.
func (h clusterHost) Answer(request []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(request, &q); err != nil {
		return nil, err
	}
	return json.Marshal(h.server.answer(q))
}

// survey returns the answers of the nodes that give one, by name. A server on its
// own has the name "".
func (s *Server) survey(q question) map[string]answer {
	if s.cluster == nil {
		return map[string]answer{"": s.answer(q)}
	}
	answers := map[string]answer{s.cluster.Addr: s.answer(q)}
	request, _ := json.Marshal(q)
	for name, reply := range s.cluster.AskOthers(request) {
		if a := (answer{}); json.Unmarshal(reply, &a) == nil && len(a.Lists) == len(q.Lists) {
			answers[name] = a
		}
	}
	return answers
}

func heaviestIn(answers map[string]answer, list, count int) []top.Entry {
	var entries []top.Entry
	for _, a := range answers {
		entries = append(entries, a.Lists[list]...)
	}
	return top.Heaviest(entries, count)
}

// Overview implements web.Backend.
func (b webBackend) Overview(user *access.User) web.Overview {
	const listLength = 10
	s := b.server
	answers := s.survey(question{Lists: [][]outcome{{denied}, {allowed}}, Count: listLength, Prefixes: user.Prefixes, WantsOverview: true})
	_, port := s.listening()
	o := web.Overview{
		Port: port, History: make([]web.Counts, historyLength), Nodes: []web.Node{answers[""].Node}, HasTop: !s.config.NoTop,
		MostDenied: web.NamesOf(heaviestIn(answers, 0, listLength)), MostAllowed: web.NamesOf(heaviestIn(answers, 1, listLength)),
	}
	for _, a := range answers {
		for i := range min(len(a.History), historyLength) {
			o.History[i].Add(a.History[i])
		}
	}
	for _, p := range s.policies.Load().All() {
		o.Policies = append(o.Policies, web.PolicyOf(p, func(limit string) (counts web.Counts) {
			for _, a := range answers {
				counts.Add(a.Policies[p.Name][limit])
			}
			return counts
		}))
	}
	if s.cluster != nil {
		o.Cluster, o.Nodes = s.describeCluster(answers)
	}
	return o
}

func (s *Server) describeCluster(answers map[string]answer) (*web.Cluster, []web.Node) {
	status := s.cluster.Status()
	var nodes []web.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(status.State.Names(), s.cluster.Addr)))) {
		a, hasAnswered := answers[name]
		node := a.Node
		node.Name, node.State, node.IsLeader = name, status.State.Members[name].Condition(), name == status.Leader
		if node.Primaries, node.Replicas = status.State.Holdings(name); !hasAnswered {
			node.Problem = "it does not answer, so its figures are left out"
		}
		nodes = append(nodes, node)
	}
	health := status.State.Health()
	return &web.Cluster{Problem: status.Problem, Unserved: health.Unserved, Unprotected: health.Unprotected, Moving: health.Changing}, nodes
}
