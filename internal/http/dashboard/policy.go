package dashboard

import (
	"net/http"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// maxOverridesShown keeps the page quick for a file that has one for each customer.
const maxOverridesShown = 200

// policyView is what the dashboard shows of one policy's definition.
type policyView struct {
	Limits    []limitView       `json:"limits"`
	BansMs    []int64           `json:"bansMs"`
	Plans     []replacementView `json:"plans"`
	Overrides []replacementView `json:"overrides"`
	// MoreOverrides counts those that are not listed.
	MoreOverrides int         `json:"moreOverrides"`
	Anonymous     []limitView `json:"anonymous"`
	// Exempt has the first of the patterns.
	Exempt     []string `json:"exempt"`
	MoreExempt int      `json:"moreExempt"`
}

type limitView struct {
	Name      string `json:"name"`
	Rule      string `json:"rule"`
	Unit      string `json:"unit"`
	Per       string `json:"per"`
	IsDurable bool   `json:"isDurable"`
	IsMetered bool   `json:"isMetered"`
}

type replacementView struct {
	Name   string      `json:"name"`
	Limits []limitView `json:"limits"`
}

func viewsOf(limits []policy.Limit) (views []limitView) {
	for _, l := range limits {
		views = append(views, limitView{l.Name, l.Text, l.Unit, l.Per, l.IsDurable, l.IsMetered()})
	}
	return views
}

func (d Dashboard) describePolicy(x *endpoint.Exchange) {
	p, err := d.Engine.Policies.Load().Find([]byte(x.Query("name")))
	if err != nil {
		x.WriteError(http.StatusNotFound, err)
		return
	}
	view := policyView{Limits: viewsOf(p.Limits)}
	for _, length := range p.Bans {
		view.BansMs = append(view.BansMs, int64(length/algorithms.Millisecond))
	}
	for _, plan := range p.Plans() {
		view.Plans = append(view.Plans, replacementView{plan.Name, viewsOf(plan.Limits())})
	}
	for _, override := range p.Overrides() {
		switch {
		case !x.User.MayUse([]byte(override.Name)): // it names another tenant's subject
		case len(view.Overrides) < maxOverridesShown:
			view.Overrides = append(view.Overrides, replacementView{p.Shown(override.Name), viewsOf(override.Limits())})
		default:
			view.MoreOverrides++
		}
	}
	exempt := slices.DeleteFunc(slices.Clone(p.Exemptions()), func(pattern string) bool { return !x.User.MayUse([]byte(pattern)) })
	view.Exempt, view.MoreExempt = exempt[:min(len(exempt), maxOverridesShown)], max(0, len(exempt)-maxOverridesShown)
	for i, pattern := range view.Exempt {
		view.Exempt[i] = p.Shown(pattern)
	}
	if anonymous := p.Anonymous(); anonymous != nil {
		view.Anonymous = viewsOf(anonymous.Limits())
	}
	endpoint.WriteJSON(x, http.StatusOK, view)
}
