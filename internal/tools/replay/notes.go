package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// fewTicks is how many of a log's steps of time a window must span for rounding not to matter.
const fewTicks = 10

var precisionNames = map[algorithms.Micros]string{algorithms.Minute: "minutes", algorithms.Second: "seconds", algorithms.Millisecond: "milliseconds"}

// notes say where the figures could differ from what a server would have done.
func (r *replay) notes(log requestlog.Summary) []string {
	notes := []string{}
	if r.policy.Shadow {
		notes = append(notes, "The policy is a shadow. These figures are as if it were enforced.")
	}
	notes = append(notes, r.gaps()...)
	if log.AssumedUTC {
		notes = append(notes, "The log's times name no zone, so they were taken as UTC. Give --zone if they are not.")
	}
	if f := log.Fields; r.policy.HasCosts() && f.Cost == "" && (f.Method == "" || f.Path == "") {
		notes = append(notes, "The log lacks the method or the path, so the policy's costs that name one were not charged. If it has them, give --method and --path.")
	}
	precision := precisions[r.timeline.precision]
	if names := r.limitsShorterThan(fewTicks * precision); names != "" {
		notes = append(notes, fmt.Sprintf("The log's times are whole %s, which bunches requests together. The figures for %s are rough.", precisionNames[precision], names))
	}
	return notes
}

func (r *replay) limitsShorterThan(length algorithms.Micros) string {
	var names []string
	for _, l := range r.subjects.sortedLimits() {
		if window := windowOf(&l.Rule); 0 < window && window < length {
			names = append(names, l.Name)
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}
