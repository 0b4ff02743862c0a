package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rlserver/rlserver/internal/tools/replay"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// part is one part of a request: where it is taken from, and what it is in the first request.
type part struct{ Name, Source, Value string }

func parts(r *replay.Report) []part {
	f, first := r.Log.Fields, r.First
	field := func(name requestlog.Text) string { return fmt.Sprintf("'%s'", name) }
	subject := part{"subject", field(f.Subject), first.Subject.String()}
	if f.Address != "" && f.Address != f.Subject {
		subject.Source += " or else " + field(f.Address)
	}
	if first.IsAnonymous {
		subject.Value += " (anonymous)"
	}
	all := []part{{"time", field(f.Time), first.Time.Format("2006-01-02 15:04:05.999999 UTC")}, subject}
	if f.Method != "" {
		all = append(all, part{"method", field(f.Method), cmp.Or(first.Method, "-").String()})
	}
	if f.Path != "" {
		all = append(all, part{"path", field(f.Path), cmp.Or(first.Path, "-").String()})
	}
	cost := part{"cost", "the policy", first.Cost.String()}
	if f.Cost != "" {
		cost.Source = field(f.Cost)
	}
	all = append(all, cost)
	for _, unit := range slices.Sorted(maps.Keys(f.Units)) {
		all = append(all, part{unit, field(f.Units[unit]), cmp.Or(first.Units[unit], "-").String()})
	}
	for _, per := range slices.Sorted(maps.Keys(f.Pers)) {
		all = append(all, part{per, field(f.Pers[per]), cmp.Or(first.Pers[per], "-").String()})
	}
	if f.Plan != "" {
		all = append(all, part{"plan", field(f.Plan), cmp.Or(first.Plan, "-").String()})
	}
	return all
}

func formatName(log requestlog.Summary) string {
	layers := append(slices.Clone(log.Wrappers), "the "+log.Format+" format")
	slices.Reverse(layers)
	return strings.Join(layers, ", inside ")
}

func passedOver(log requestlog.Summary) string {
	if log.NotRequests == 0 {
		return ""
	}
	return fmt.Sprintf("Passed over %s about something other than an HTTP request.", countOf(log.NotRequests, "line"))
}

// reading says which fields were taken for what, and what that made of the first request.
func reading(r *replay.Report) []string {
	var sources, values []string
	for _, p := range parts(r) {
		sources, values = append(sources, fmt.Sprintf("the %s from %s", p.Name, p.Source)), append(values, p.Name+" "+p.Value)
	}
	sentences := []string{
		fmt.Sprintf("Read in %s, with %s.", formatName(r.Log), english.WordSeries(sources, "and")),
		fmt.Sprintf("The first request, on line %s, has %s.", count(r.First.Line), strings.Join(values, ", ")),
	}
	if sentence := passedOver(r.Log); sentence != "" {
		sentences = append(sentences, sentence)
	}
	return sentences
}
