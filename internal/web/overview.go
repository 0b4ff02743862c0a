package web

import (
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/top"
	"github.com/rlserver/rlserver/internal/usertext"
)

// Overview is all that the dashboard shows, over every node.
type Overview struct {
	// Port is for the command that an empty dashboard suggests.
	Port     int  `json:"port"`
	MayReset bool `json:"mayReset"`
	// History has one for each second, oldest first.
	History     []Counts `json:"history"`
	Policies    []Policy `json:"policies"`
	HasTop      bool     `json:"hasTop"`
	MostDenied  []Name   `json:"mostDenied"`
	MostAllowed []Name   `json:"mostAllowed"`
	Nodes       []Node   `json:"nodes"`
	Cluster     *Cluster `json:"cluster"`
}

// Counts are decisions. Those that a shadow policy would have denied are not among Allowed.
type Counts struct {
	Allowed   int64 `json:"allowed,omitempty"`
	Denied    int64 `json:"denied,omitempty"`
	WouldDeny int64 `json:"wouldDeny,omitempty"`
}

// Add adds others to them.
func (c *Counts) Add(other Counts) {
	c.Allowed, c.Denied, c.WouldDeny = c.Allowed+other.Allowed, c.Denied+other.Denied, c.WouldDeny+other.WouldDeny
}

// Policy is a policy, and what it has decided since the nodes started.
type Policy struct {
	Name     string  `json:"name"`
	IsShadow bool    `json:"isShadow"`
	BanMs    int64   `json:"banMs"`
	Limits   []Limit `json:"limits"`
	// Others are the subjects that were exempt or banned.
	Others Counts `json:"others"`
}

// Limit is one of a policy's, and the decisions in which it bound.
type Limit struct {
	Name string `json:"name"`
	Text string `json:"text"`
	Counts
}

// PolicyOf describes a policy, with the counts of each limit, and of "" for the others.
func PolicyOf(p *policy.Policy, countsOf func(limit string) Counts) Policy {
	described := Policy{Name: p.Name, IsShadow: p.Shadow, BanMs: int64(p.Ban / algorithms.Millisecond), Others: countsOf("")}
	for _, limit := range p.Limits {
		described.Limits = append(described.Limits, Limit{limit.Name, limit.Text, countsOf(limit.Name)})
	}
	return described
}

// Name is one of the heaviest.
type Name struct {
	// Text is escaped, as a look-up takes it.
	Text        string `json:"text"`
	IsCut       bool   `json:"isCut"`
	Policy      string `json:"policy"`
	DB          int    `json:"db"`
	IsAnonymous bool   `json:"isAnonymous"`
	Count       int64  `json:"count"`
}

// NamesOf describes a sketch's entries.
func NamesOf(entries []top.Entry) (names []Name) {
	for _, e := range entries {
		names = append(names, Name{usertext.EscapeAll(string(e.Name)), e.IsCut, e.Policy, e.DB, e.IsAnonymous, e.Count})
	}
	return names
}

// unescape takes text that usertext.EscapeAll could not have written as it stands.
func unescape(text string) string {
	if name, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`); err == nil {
		return name
	}
	return text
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
	Connections      int      `json:"connections"`
	MemoryBytes      int64    `json:"memoryBytes"`
	MaxMemoryBytes   int64    `json:"maxMemoryBytes"`
	Evictions        int64    `json:"evictions"`
	HasStalePolicies bool     `json:"hasStalePolicies"`
	Storage          *Storage `json:"storage"`
	IsLeader         bool     `json:"isLeader"`
	Primaries        int      `json:"primaries"`
	Replicas         int      `json:"replicas"`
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
	Unserved    int    `json:"unserved"`
	Unprotected int    `json:"unprotected"`
	Moving      int    `json:"moving"`
}
