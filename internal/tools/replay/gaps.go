package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

const maxUnknownPlans = 5

// unknownPlans counts the requests that name a plan which the policy does not have. A
// server would refuse them, but a log often has a name for the lack of a plan.
type unknownPlans struct {
	requests int64
	first    []string
}

func (u *unknownPlans) add(name string) {
	u.requests++
	if len(u.first) < maxUnknownPlans {
		if quoted := fmt.Sprintf("'%s'", requestlog.Text(name)); !slices.Contains(u.first, quoted) {
			u.first = append(u.first, quoted)
		}
	}
}

// gaps say which parts of the policy the log could not speak for.
func (r *replay) gaps() (notes []string) {
	for i := range r.policy.Limits {
		if note := r.gapIn(i); note != "" {
			notes = append(notes, note)
		}
	}
	if r.policy.HasPlans() && r.Log.Plan == "" {
		notes = append(notes, "No request was given a plan. If the log has it, give --plan FIELD.")
	}
	if u := r.unknownPlans; u.requests > 0 {
		notes = append(notes, fmt.Sprintf("The policy lacks the plan of %s of the requests, such as %s. Those were replayed with no plan.",
			humanize.Comma(u.requests), strings.Join(u.first, ", ")))
	}
	return notes
}

func (r *replay) gapIn(position int) string {
	l := &r.policy.Limits[position]
	if l.IsConcurrent() {
		return fmt.Sprintf("The limit %s is left out, and no flag brings it in: replay does not know how long a call was in flight.", l.Name)
	}
	if flags := r.missingFlags(l); flags != nil {
		return fmt.Sprintf("The limit %s is left out. To bring it in, give %s.", l.Name, strings.Join(flags, " and "))
	}
	skipped := r.decided - r.exempt
	for key, applied := range r.subjects.limits {
		if key.position == position {
			skipped -= applied.requests
		}
	}
	if skipped == 0 {
		return ""
	}
	fields := slices.DeleteFunc([]string{r.Log.Units[l.Unit], r.Log.Pers[l.Per]}, func(field string) bool { return field == "" })
	return fmt.Sprintf("The limit %s is left out of %s of the requests, which have nothing in '%s'.", l.Name, humanize.Comma(skipped), strings.Join(fields, "' or '"))
}

func (r *replay) missingFlags(l *policy.Limit) (flags []string) {
	if l.Unit != "" && r.Log.Units[l.Unit] == "" {
		flags = append(flags, "--unit "+l.Unit+"=FIELD")
	}
	if l.Per != "" && r.Log.Pers[l.Per] == "" {
		flags = append(flags, "--per "+l.Per+"=FIELD")
	}
	return flags
}
