package replay

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

func (r *replay) report(log requestlog.Summary) *Report {
	report := &Report{
		Policy: r.policy.Name, From: utc(r.timeline.first), To: utc(r.timeline.last),
		Exempt: r.exempt, Bans: r.bans, First: r.first, Warnings: r.warnings(log),
		Limits: r.subjects.summarizeLimits(), Log: log, Late: r.queue.late, Notes: r.notes(log), Timeline: r.timeline.report(),
	}
	var affected []*subject
	for _, s := range r.subjects.all {
		report.Requests += s.requests()
		report.Denied += s.counts.Denied
		report.DeniedByBan += s.counts.DeniedByBan
		if s.counts.Denied > 0 {
			affected = append(affected, s)
		}
	}
	report.Subjects, report.SubjectsAffected = int64(len(r.subjects.all)), int64(len(affected))
	report.MostDenied = mostDenied(r.policy, affected, r.Top)
	for _, ban := range r.policy.Bans {
		report.BanMs = append(report.BanMs, int64(ban/algorithms.Millisecond))
	}
	return report
}

func newFirstRequest(p *policy.Policy, record *requestlog.Request, cost algorithms.Amount) FirstRequest {
	first := FirstRequest{
		Line: record.Line, Time: utc(record.Time),
		Subject: shownSubject(p, identity{record.Subject, record.IsAnonymous}), IsAnonymous: record.IsAnonymous,
		Method: requestlog.Text(record.Method), Path: shownPath(p, record), Cost: json.Number(cost.String()),
		Units: map[string]json.Number{}, Pers: map[string]requestlog.Text{}, Plan: requestlog.Text(record.Plan),
	}
	for _, unit := range record.Units {
		first.Units[string(unit.Name)] = json.Number(unit.Amount.String())
	}
	for _, per := range record.Pers {
		first.Pers[string(per.Name)] = concealed(p, record, string(per.Value))
	}
	return first
}

func mostDenied(p *policy.Policy, affected []*subject, count int) []Subject {
	slices.SortFunc(affected, func(a, b *subject) int {
		return cmp.Or(cmp.Compare(b.counts.Denied, a.counts.Denied), strings.Compare(a.name, b.name), cmp.Compare(b.requests(), a.requests()))
	})
	top := make([]Subject, min(count, len(affected)))
	for i, s := range affected[:len(top)] {
		top[i] = Subject{
			Name: shownSubject(p, s.identity), IsAnonymous: s.isAnonymous,
			Requests: s.requests(), Denied: s.counts.Denied, DeniedByBan: s.counts.DeniedByBan,
		}
	}
	return top
}

// sortedLimits has the policy's order, with each limit before those that replace it.
func (set *subjects) sortedLimits() []*limit {
	return slices.SortedFunc(maps.Values(set.limits), func(a, b *limit) int {
		return cmp.Or(cmp.Compare(a.position, b.position), strings.Compare(a.Scope, b.Scope))
	})
}

func (set *subjects) summarizeLimits() []Limit {
	demands, affected := map[*limit][]int64{}, map[*limit]int64{}
	for _, s := range set.all {
		for _, u := range s.uses {
			demands[u.limit] = append(demands[u.limit], u.demand)
			if u.hasDenied {
				affected[u.limit]++
			}
		}
	}
	summaries := make([]Limit, len(set.limits))
	for i, l := range set.sortedLimits() {
		summaries[i] = Limit{
			Name: l.Name, Scope: requestlog.Text(set.policy.ShownScope(l.Scope)),
			Rule: strings.Join(strings.Fields(l.Text), " "), Size: l.Rule.Limit.Floor(),
			Unit: l.Unit, Per: l.Per,
			Tally:        Tally{Requests: l.requests, Denied: l.denied, Subjects: int64(len(demands[l])), SubjectsAffected: affected[l]},
			SmallestSize: smallestSizes(demands[l]), Comparison: l.comparison.report(),
		}
	}
	return summaries
}

// smallestSizes takes the size that each subject needs. Of 199 subjects, 99% leaves out one.
func smallestSizes(demands []int64) Sizes {
	slices.Sort(demands)
	last := len(demands) - 1
	return Sizes{P99: demands[last-len(demands)/100], P999: demands[last-len(demands)/1000], All: demands[last]}
}
