// Package survey asks every node how it is and what it has decided, for RL.TOP and the
// dashboard.
package survey

import (
	"encoding/json"
	"slices"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/top"
)

// Surveyor asks on behalf of one node, and answers for it. It is safe for concurrent use.
type Surveyor struct {
	Engine *engine.Engine
	// Cluster is nil on a server that is on its own.
	Cluster *cluster.Node
	// Describe returns this node's health.
	Describe func() Node
	// SaveSoon has this node write a snapshot.
	SaveSoon func()
}

// question and answer go between nodes, as JSON.
type question struct {
	// Lists has the verdicts to add up for each list of the heaviest names.
	Lists [][]engine.Verdict
	Count int
	// Prefixes are the asker's.
	Prefixes      []string
	WantsOverview bool
	WantsSnapshot bool
}

type answer struct {
	Lists [][]top.Entry
	// Shadowed is for an overview, whose denials then leave those out.
	Shadowed []top.Entry
	Node     Node
	History  []engine.Counts
	Policies map[string]map[string]engine.Counts
}

// Answer replies to another node's question.
func (s *Surveyor) Answer(request []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(request, &q); err != nil {
		return nil, err
	}
	return json.Marshal(s.answer(q))
}

func (s *Surveyor) answer(q question) (a answer) {
	if q.WantsSnapshot {
		s.SaveSoon()
	}
	asker := access.User{Prefixes: q.Prefixes}
	heaviest := func(verdicts ...engine.Verdict) []top.Entry {
		var entries []top.Entry
		for _, v := range verdicts {
			entries = append(entries, s.Engine.Heaviest(v)...)
		}
		return top.Heaviest(slices.DeleteFunc(entries, func(e top.Entry) bool { return !asker.MayUse(e.Name) && !asker.MayUse([]byte(e.Prefix)) }), q.Count)
	}
	for _, verdicts := range q.Lists {
		if slices.Contains(verdicts, engine.Denied) && !q.WantsOverview {
			verdicts = append(slices.Clone(verdicts), engine.Shadowed)
		}
		a.Lists = append(a.Lists, heaviest(verdicts...))
	}
	if !q.WantsOverview {
		return a
	}
	a.Shadowed = heaviest(engine.Shadowed)
	a.Node, a.History, a.Policies = s.Describe(), s.Engine.History(), map[string]map[string]engine.Counts{}
	for _, p := range s.Engine.Policies.Load().All() {
		a.Policies[p.Name] = map[string]engine.Counts{}
		for limit, counters := range p.Counts() {
			a.Policies[p.Name][limit] = engine.Counts{
				Allowed: counters[policy.Allowed].Load(), Denied: counters[policy.Denied].Load(), WouldDeny: counters[policy.WouldDeny].Load(),
			}
		}
	}
	return a
}

// ask returns the answers of the nodes that give one, by name. A server on its
// own has the name "".
func (s *Surveyor) ask(q question) map[string]answer {
	if s.Cluster == nil {
		return map[string]answer{"": s.answer(q)}
	}
	answers := map[string]answer{s.Cluster.Addr: s.answer(q)}
	request, _ := json.Marshal(q)
	for name, reply := range s.Cluster.AskOthers(request) {
		var a answer
		if json.Unmarshal(reply, &a) == nil && len(a.Lists) == len(q.Lists) {
			answers[name] = a
		}
	}
	return answers
}

// SaveEverywhere has every node that answers write a snapshot, and does not wait for those.
func (s *Surveyor) SaveEverywhere() { s.ask(question{WantsSnapshot: true}) }

// Heaviest returns the names that a user may see with the most of some verdicts, heaviest first.
func (s *Surveyor) Heaviest(user *access.User, verdicts []engine.Verdict, count int) []top.Entry {
	return heaviestIn(s.ask(question{Lists: [][]engine.Verdict{verdicts}, Count: count, Prefixes: user.Prefixes}), 0, count)
}

func heaviestIn(answers map[string]answer, list, count int) []top.Entry {
	var entries []top.Entry
	for _, a := range answers {
		entries = append(entries, a.Lists[list]...)
	}
	return top.Heaviest(entries, count)
}
