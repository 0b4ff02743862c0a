package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// Audit logs a change that a caller has made. It is for the one node that made it, once no key is held.
func (e *Engine) Audit(c *Caller, message, change string, details ...slog.Attr) {
	e.AuditLater(c, message, change, details...)()
}

// AuditLater returns a function that logs a change, whatever has become of the caller by then.
func (e *Engine) AuditLater(c *Caller, message, change string, details ...slog.Attr) (log func()) {
	if e.Logger == nil {
		return func() {}
	}
	all := slices.Concat(audit.By(c.User.Name, c.Name), details)
	return func() { audit.Log(e.Logger, message, change, all...) }
}

// logChange logs a change to a subject: once the view has committed it, or at once if the view is nil.
func (e *Engine) logChange(v *txn.View, c *Caller, change string, h account.Holder, details ...slog.Attr) {
	subject := e.Shown([]byte(h.Policy.Name), h.Subject) // during an upgrade, it has no fingerprint yet
	about := []slog.Attr{slog.String("policy", h.Policy.Name), escaped("subject", string(subject))}
	if h.IsAnonymous {
		about = append(about, slog.Bool("anonymous", true))
	}
	log := e.AuditLater(c, "changed a subject", change, append(about, details...)...)
	if v == nil {
		log()
	} else {
		v.AfterClose(log)
	}
}

func escaped(key, text string) slog.Attr { return slog.String(key, usertext.EscapeAll(text)) }

var correctionNames = map[algorithms.Mode]string{algorithms.Refund: "refund", algorithms.AtLeast: "atleast"}

// logCorrections logs what a REFUND, an ATLEAST or a charge with AT has done to each metered limit.
func (e *Engine) logCorrections(c *Caller, req *Request) {
	change := cmp.Or(correctionNames[req.Mode], "charge")
	for i := range req.Layers {
		meter, isMetered := req.Layers[i].Meter.(*ledger.Ledger)
		if !isMetered || !req.Layers[i].Changed {
			continue
		}
		limit, correction := &req.holder.Policy.Limits[i], meter.LastCorrection()
		details := []slog.Attr{
			slog.String("limit", limit.Name), slog.Int64("billed", correction.Billed),
			slog.Int64("was", correction.SpentBefore), slog.Int64("now", meter.Spent()),
		}
		if limit.Per != "" {
			details = append(details, escaped("per", string(limit.ValueIn(&req.Call))))
		}
		if req.HasAt {
			details = append(details, slog.Time("at", time.UnixMicro(int64(req.At)).UTC()))
		}
		e.logChange(c.View, c, change, req.holder, details...)
	}
}

// resetAndLog leaves out what programs do at each good login: a reset that anyone who
// may check can make, and that frees nothing durable and lifts no ban or pause.
func (e *Engine) resetAndLog(v *txn.View, c *Caller, h account.Holder, call *grammar.Call) (hadAny bool, err error) {
	p := h.Policy
	isRoutine := p.CheckMayReset && !p.HasDurable
	hasHadBan := func() bool { return v.Get(p.Key(nil, call, h.Subject, h.IsAnonymous)).Kind != 0 }
	pausedMs := e.pausedMs(v, &h)
	if isRoutine && pausedMs == 0 && !hasHadBan() {
		return e.resetIn(v, h, call)
	}
	was, statusErr := e.limitsIn(v, h, *call, &callOfOne) // a subject that cannot be read can still be reset
	hadAny, err = e.resetIn(v, h, call)
	if err != nil || !hadAny {
		return hadAny, err
	}
	if statusErr != nil {
		was = account.NewSubjectStatus()
	}
	var details []slog.Attr
	for _, per := range call.Pers {
		details = append(details, escaped("per_"+string(per.Name), string(per.Value)))
	}
	liftsBan := was.BanMs > 0 && len(call.Pers) == 0
	if liftsBan {
		details = append(details, slog.Int64("ban_ms", was.BanMs))
	}
	liftsPause := pausedMs > 0 && len(call.Pers) == 0
	if liftsPause {
		details = append(details, slog.Int64("paused_ms", pausedMs))
	}
	if liftsBan || liftsPause || !isRoutine {
		e.logChange(v, c, "reset", h, append(details, slog.String("was", describeCleared(was, call)))...)
	}
	return true, nil
}

func describeCleared(s *account.SubjectStatus, call *grammar.Call) string {
	var parts []string
	for _, limit := range s.Limits {
		if !limit.IsLeftOut && (limit.Per != "" || len(call.Pers) == 0) {
			parts = append(parts, fmt.Sprintf("%s: %d of %d", limit.Name, limit.Used, limit.Limit))
		}
	}
	return strings.Join(parts, ", ")
}

// describeTerms returns a subject's assignments and grants, for the record of a change to them.
func describeTerms(v *txn.View, h account.Holder, call *grammar.Call) slog.Attr {
	status := account.NewSubjectStatus()
	_ = status.AddTerms(v, h, call, v.Now()) // the change itself reports what cannot be read
	var parts []string
	add := func(o account.Origin, words ...string) {
		if o.Per != "" {
			words = append(words, "per", o.Per)
		}
		if o.Until != 0 {
			words = append(words, "until", time.UnixMilli(o.Until).UTC().Format(time.RFC3339))
		}
		if o.Note != "" {
			words = append(words, "note", strconv.Quote(o.Note))
		}
		parts = append(parts, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	for _, a := range status.Assignments {
		add(a.Origin, a.Kind, a.Limit, a.Value)
	}
	for _, g := range status.Grants {
		words := []string{"grant", g.Limit, fmt.Sprint(g.Amount), "id", g.ID}
		if g.IsCredit {
			words = append(words, "credit used", fmt.Sprint(g.Used))
		}
		add(g.Origin, words...)
	}
	return audit.Text("was", strings.Join(parts, ", "))
}

// AuditKeys logs each limiter's key that a command has deleted, replaced or cut short since a savepoint. That
// may wait, so it gives limiter.ErrBusy to a caller who must not.
func (e *Engine) AuditKeys(v *txn.View, c *Caller, since txn.Savepoint, command string) error {
	for key, old := range v.ReplacedSince(since) {
		algorithm := limiter.AlgorithmOf(old)
		if algorithm == 0 || isKept(old, v.Get(key)) {
			continue
		}
		if c.MustNotWait {
			return limiter.ErrBusy
		}
		was := fmt.Sprintf("%s: %s spent", algorithm, old.State.Spent(algorithm))
		v.AfterClose(e.AuditLater(c, "lifted a key's limit", command,
			escaped("key", string(e.shownKey(key))), slog.Int("db", v.DB), slog.String("was", was)))
	}
	return nil
}

func isKept(old *shards.Entry, now shards.Entry) bool {
	return now.Kind == old.Kind && now.Expires >= old.Expires && now.State == old.State
}

// shownKey has a fingerprint in the place of a secret that has yet to be concealed.
func (e *Engine) shownKey(key []byte) []byte {
	var text policy.KeyText
	if !text.ReadKey(key) || !slices.ContainsFunc(e.Policies.Load().Secret(), text.IsUnder) {
		return key
	}
	text.Subject = e.Shown(nil, text.Subject)
	return text.Key()
}
