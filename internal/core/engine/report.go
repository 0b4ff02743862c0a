package engine

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// SubjectReport is what the provider that a subject calls has said of its limits.
type SubjectReport struct {
	Subject Subject
	Report  grammar.Report
}

// TakeReport only ever tightens a subject's limits, so it is safe to make twice.
func (e *Engine) TakeReport(c *Caller, sr SubjectReport) error {
	if !c.User.May(access.Check) {
		return Forbid(c.User, "report")
	}
	h, err := e.holderOf(c, &sr.Subject, access.Check)
	switch {
	case err != nil:
		return err
	case len(h.Subject) > limiter.MaxKeySize:
		return policy.ErrSubjectSize
	case !e.Store.IsUpgraded():
		return shards.ErrNotUpgraded
	case e.forwards(c):
		_, err := e.askOwner(c, policy.TagOf(h.Subject), true, PeerRequest{Report: &sr})
		return err
	}
	report, l := &sr.Report, SubjectQuery{Subject: sr.Subject, Call: sr.Report.Call}
	_, err = inViewOf(e, c, &h, l, func(v *txn.View) (struct{}, error) {
		if report.Pause > 0 {
			editor := account.Editor{Holder: h, Records: v, Now: v.Now()}
			editor.Pause(report.Pause)
		}
		return struct{}{}, e.withhold(v, h, report)
	})
	return err
}

// pausedMs returns what is left of a subject's pause, or 0.
func (e *Engine) pausedMs(v *txn.View, h *account.Holder) int64 {
	if !e.Store.MayHoldTransient(policy.TagOf(h.Subject), v.Now()) {
		return 0
	}
	return h.PausedMs(v, v.Now())
}

// withhold spends what each limit has left over the report's amount.
func (e *Engine) withhold(v *txn.View, h account.Holder, report *grammar.Report) error {
	status, err := e.limitsIn(v, h, report.Call, &callOfOne)
	if err != nil {
		return err
	}
	excess := make([]int64, len(h.Policy.Limits))
	for _, left := range report.Lefts {
		i, err := h.Policy.FindReported(left.Name, &report.Call)
		if err != nil {
			return err
		}
		if !status.IsExempt {
			excess[i] = max(excess[i], status.Limits[i].Remaining-left.Amount.Floor())
		}
	}
	if slices.Max(excess) == 0 {
		return nil
	}
	return e.checkIn(v, h, report.Call, ownCheck{withheld: excess})
}
