package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/top"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// Overview is all that the dashboard shows, over every node.
type Overview struct {
	// Port and HasTLS are for the command that an empty dashboard suggests.
	Port   int    `json:"port"`
	HasTLS bool   `json:"hasTLS"`
	Viewer Viewer `json:"viewer"`
	// History has one for each second, oldest first.
	History     []Counts        `json:"history"`
	Policies    []Policy        `json:"policies"`
	HasTop      bool            `json:"hasTop"`
	MostDenied  []Name          `json:"mostDenied"`
	MostAllowed []Name          `json:"mostAllowed"`
	Nodes       []survey.Node   `json:"nodes"`
	Cluster     *survey.Cluster `json:"cluster"`
}

// Viewer is the user who looks.
type Viewer struct {
	Name       string   `json:"name"`
	IsLoggedIn bool     `json:"isLoggedIn"`
	MayCheck   bool     `json:"mayCheck"`
	MayWrite   bool     `json:"mayWrite"`
	Prefixes   []string `json:"prefixes"`
}

// Counts are decisions.
type Counts = engine.Counts

// Policy is a policy, and what it has decided since the nodes started.
type Policy struct {
	Name     string  `json:"name"`
	IsShadow bool    `json:"isShadow"`
	BanMs    int64   `json:"banMs"`
	Limits   []Limit `json:"limits"`
	// Others are the checks that no limit decided.
	Others Counts `json:"others"`
}

// Limit is one of a policy's, and the decisions in which it bound.
type Limit struct {
	Name string `json:"name"`
	Text string `json:"text"`
	Counts
}

func (d Dashboard) overview(x *endpoint.Exchange) {
	report := d.Survey.Report(x.User)
	overview := Overview{
		Port: d.RESPPort, HasTLS: d.RESPHasTLS,
		Viewer:  Viewer{x.User.Name, x.User != d.Gate.Guest(), x.User.May(access.Check), x.User.May(access.Write), x.User.Prefixes},
		History: report.History, Nodes: report.Nodes, Cluster: report.Cluster,
		HasTop: !d.Engine.NoTop, MostAllowed: namesOf(report.MostAllowed, false),
		// Each kind has its own places, so that neither crowds the other out.
		MostDenied: append(namesOf(report.MostDenied, false), namesOf(report.MostShadowed, true)...),
	}
	slices.SortStableFunc(overview.MostDenied, func(a, b Name) int { return cmp.Compare(b.Count, a.Count) })
	for _, p := range d.Engine.Policies.Load().All() {
		described := Policy{Name: p.Name, IsShadow: p.Shadow, BanMs: int64(p.FirstBan() / algorithms.Millisecond), Others: report.CountsOf(p.Name, "")}
		for _, limit := range p.Limits {
			described.Limits = append(described.Limits, Limit{limit.Name, limit.Text, report.CountsOf(p.Name, limit.Name)})
		}
		overview.Policies = append(overview.Policies, described)
	}
	endpoint.WriteJSON(x, http.StatusOK, overview)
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
	// IsShadow says that the denials were not enforced.
	IsShadow bool `json:"isShadow"`
}

func namesOf(entries []top.Entry, isShadow bool) (names []Name) {
	for _, e := range entries {
		names = append(names, Name{escapeName(e.Name), e.IsCut, e.Policy, e.DB, e.IsAnonymous, e.Count, isShadow})
	}
	return names
}
