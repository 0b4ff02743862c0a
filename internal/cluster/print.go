package cluster

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Print writes the status for people.
func (s *Status) Print(w io.Writer) error {
	var text strings.Builder
	s.printNodes(&text)
	s.printNotes(&text)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, text.String())
	return errors.Join(err, table.Flush())
}

func (s *Status) printNodes(text *strings.Builder) {
	hasZones := len(s.State.namesWhere(func(m Member) bool { return m.Zone != "" })) > 0
	endLine := func(zone string) {
		if hasZones {
			text.WriteString("\t" + zone)
		}
		text.WriteString("\n")
	}
	text.WriteString("NODE\tCLIENTS\tSTATE\tRAFT\tPRIMARY OF\tREPLICA OF")
	endLine("ZONE")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(s.State.Names(), s.Voters...)))) {
		m, role := s.State.Members[name], "nonvoter"
		if name == s.Leader {
			role = "leader"
		} else if slices.Contains(s.Voters, name) {
			role = "voter"
		}
		primaries, replicas := s.State.Holdings(name)
		fmt.Fprintf(text, "%s\t%s\t%s\t%s\t%d\t%d", name, m.ClientAddr, s.ConditionOf(name), role, primaries, replicas)
		endLine(m.Zone)
	}
}

func (s *Status) printNotes(text *strings.Builder) {
	state, h := &s.State, s.Health()
	if s.HasNoQuorum {
		fmt.Fprintf(text, "\nThere is no quorum: this node reaches no majority, so none of the %d partitions is served.\n", Partitions)
	} else {
		fmt.Fprintf(text, "\nOf %d partitions, %d are not served, %d have no replica, and %d are moving.\n", Partitions, h.Unserved, h.Unprotected, h.Changing)
	}
	if h.InOneZone > 0 {
		fmt.Fprintf(text, "%d have both of their copies in one zone.\n", h.InOneZone)
	}
	if state.Policies.From != "" {
		fmt.Fprintf(text, "The policies are from %s.\n", state.Policies.Source())
	}
	for _, name := range state.namesWhere(func(m Member) bool { return m.IsUp && m.HasOtherPolicies }) {
		fmt.Fprintf(text, "The policies file of %s differs from the policies in force.\n", name)
	}
	for _, name := range state.namesWhere(func(m Member) bool { return m.IsDiskFailing }) {
		fmt.Fprintf(text, "The disk of %s is full or failing: see that node's log.\n", name)
	}
	if state.ID != 0 && !state.IsUpgraded() {
		fmt.Fprintf(text, "The cluster uses protocol %d, until every node is up on a release that speaks %d.\n", state.InForce(), LatestProtocol)
	}
	for _, loss := range state.Losses {
		fmt.Fprintln(text, loss)
	}
}
