package render

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/rlserver/rlserver/internal/tools/replay"
)

// Text writes the report for a terminal.
func Text(w io.Writer, r *replay.Report) error {
	var t text
	t.row(fmt.Sprintf("Policy %s, %s", r.Policy, period(r)))
	t.row(fmt.Sprintf("Denied %s of %s, from %s of %s.",
		withShare(r.Denied, r.Requests), countOf(r.Requests, "request"), withShare(r.SubjectsAffected, r.Subjects), countOf(r.Subjects, "subject")))
	for _, warning := range r.Warnings {
		t.row("Warning: " + warning)
	}
	t.limits(r.Limits)
	t.subjects(r.MostDenied)
	for _, l := range r.Limits {
		t.comparison(l)
	}
	t.row()
	if r.Bans > 0 {
		t.row(banning(r))
	}
	for _, sentence := range append(remarks(r), reading(r)...) {
		t.row(sentence)
	}
	for _, o := range omissions(r) {
		t.row(o.Title + ":")
		for _, skip := range o.First {
			t.row("  " + skip.String())
		}
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, t.String()); err != nil {
		return err
	}
	return columns.Flush()
}

// text is rows of cells, which a tabwriter lines up.
type text struct{ strings.Builder }

func (t *text) row(cells ...string) { t.WriteString(strings.Join(cells, "\t") + "\n") }

func (t *text) limits(limits []replay.Limit) {
	if len(limits) == 0 {
		return
	}
	t.row("\nLimit", "Rule", "Requests", "Denied", "Subjects", "Affected")
	for _, l := range limits {
		t.row(limitName(l), l.Rule, count(l.Requests), withShare(l.Denied, l.Requests), count(l.Subjects), withShare(l.SubjectsAffected, l.Subjects))
	}
	t.row("\nSmallest size that leaves subjects untouched")
	t.row("Limit", "Now", "99%", "99.9%", "All")
	for _, l := range limits {
		t.row(limitName(l), count(l.Size), count(l.SmallestSize.P99), count(l.SmallestSize.P999), count(l.SmallestSize.All))
	}
}

func (t *text) subjects(subjects []replay.Subject) {
	if len(subjects) > 0 {
		t.row("\nMost denied", "Requests", "Denied")
	}
	for _, s := range subjects {
		t.row(s.Name.String(), count(s.Requests), withShare(s.Denied, s.Requests))
	}
}

func (t *text) comparison(l replay.Limit) {
	c := l.Comparison
	if c == nil {
		return
	}
	t.row(fmt.Sprintf("\n%s on its own, as %s in %s", limitName(l), count(c.Size), length(c.WindowMs)))
	t.row("Algorithm", "Denied", "Affected", "Most in "+length(c.WindowMs), "Differs from log", "Looser", "Stricter")
	for _, o := range c.Algorithms {
		t.row(algorithmName(o), count(o.Denied), count(o.SubjectsAffected), count(o.MostInWindow),
			withShare(o.Looser+o.Stricter, l.Requests), count(o.Looser), count(o.Stricter))
	}
	if hold := longestHold(c); hold != "" {
		t.row(hold)
	}
}

func withShare(part, whole int64) string {
	return fmt.Sprintf("%s (%s)", count(part), share(part, whole))
}
