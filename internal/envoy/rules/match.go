package rules

import (
	"bytes"
	"fmt"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
)

// Match is a descriptor's way through a domain. One that is used again keeps its memory.
type Match struct {
	// Rule is nil if none applies.
	Rule *Rule

	domain string
	steps  []step // one for each entry
	name   []byte
	// isOverride says that the descriptor has brought a limit of its own.
	isOverride bool
}

// step is an entry, and the node that it led to.
type step struct {
	key, value string
	node       *node // nil under an override
	by         matchKind
}

type matchKind uint8

const (
	byValue matchKind = iota
	byWildcard
	byKey
)

// Find matches a descriptor. It fails if that brings a limit of its own that makes no sense.
func (s *Set) Find(m *Match, domain string, d *common.RateLimitDescriptor) error {
	clear(m.steps)
	m.Rule, m.domain, m.steps = nil, domain, m.steps[:0]
	m.isOverride = d.GetLimit() != nil
	at := s.domains[domain]
	switch {
	case at == nil:
		return nil
	case m.isOverride:
		return m.override(d)
	}
	for _, entry := range d.GetEntries() {
		next := step{key: entry.GetKey(), value: entry.GetValue()}
		m.name = append(append(append(m.name[:0], next.key...), '_'), next.value...)
		next.node, next.by = at.child(m.name, next.key)
		if next.node == nil {
			return nil
		}
		at, m.steps = next.node, append(m.steps, next)
	}
	m.Rule = at.rule
	return nil
}

func (m *Match) override(d *common.RateLimitDescriptor) error {
	limit := &rls.RateLimitResponse_RateLimit{
		RequestsPerUnit: d.Limit.RequestsPerUnit, Unit: rls.RateLimitResponse_RateLimit_Unit(d.Limit.Unit), UnitMultiplier: d.Limit.UnitMultiplier,
	}
	if err := checkWindow(limit); err != nil {
		return fmt.Errorf("in a descriptor's own limit, %w", err)
	}
	for _, entry := range d.Entries {
		m.steps = append(m.steps, step{key: entry.GetKey(), value: entry.GetValue()})
	}
	m.Rule = &Rule{Path: []string{m.domain, "override"}, Limit: limit}
	return nil
}

func (n *node) child(name []byte, key string) (*node, matchKind) {
	if exact := n.children[string(name)]; exact != nil {
		return exact, byValue
	}
	for _, wildcard := range n.wildcards {
		if fits(name, wildcard.literals) {
			return wildcard, byWildcard
		}
	}
	return n.children[key], byKey
}

// fits reports whether text is the literals in order, with anything between them.
func fits(text []byte, literals [][]byte) bool {
	text, isFit := bytes.CutPrefix(text, literals[0])
	last := len(literals) - 1
	for i := 1; isFit && i < last; i++ {
		_, text, isFit = bytes.Cut(text, literals[i])
	}
	return isFit && bytes.HasSuffix(text, literals[last])
}
