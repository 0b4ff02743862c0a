package replay

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// request is what a decision needs of a line. Many wait to be sorted, so it is small.
type request struct {
	line    int64
	time    algorithms.Micros
	subject *subject
	cost    algorithms.Amount
	plan    *policy.Replacement
	// named has the units and per values, and is nil if there are none.
	named *grammar.Call
}

// call returns what a service would have sent, less what the log does not say.
func (q *request) call() (call grammar.Call) {
	if q.named != nil {
		call = *q.named
	}
	if q.plan != nil {
		call.Plan = []byte(q.plan.Name)
	}
	call.Cost, call.LeavesOut = q.cost, true
	return call
}

// chargeTo returns what the request asks of a limit, and under which per value. It reports
// false if the limit is left out.
func (q *request) chargeTo(l *policy.Limit) (amount algorithms.Amount, value []byte, ok bool) {
	amount, ok = q.cost, !l.IsConcurrent()
	if q.named == nil {
		return amount, nil, ok && l.Unit == "" && l.Per == ""
	}
	if l.Unit != "" {
		amount, ok = q.named.AmountOf(l.Unit)
	}
	if l.Per != "" {
		value = q.named.ValueOf(l.Per)
	}
	return amount, value, ok && (l.Per == "" || value != nil)
}

// checkNames refuses a field for something that the policy does not have.
func checkNames(p *policy.Policy, log requestlog.Options) error {
	check := func(what string, fields map[string]string, known []string) error {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if !slices.Contains(known, name) {
				return p.Unknown(what, []byte(name), known)
			}
		}
		return nil
	}
	if log.Plan != "" && !p.HasPlans() {
		return errors.New("--plan is given, but the policy has no plans")
	}
	return cmp.Or(check("--unit", log.Units, p.Units), check("--per", log.Pers, p.Pers))
}
