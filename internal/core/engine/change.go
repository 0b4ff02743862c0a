package engine

import (
	"bytes"
	"crypto/rand"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

var errTermsNeedDirectory = fault.New(fault.Invalid, "a restart would lose an assignment or a grant, since the server saves no state: start it with --dir")

var errSpelling = fault.New(fault.Invalid, "no request has that subject: write its scheme as in Bearer or Token, and then one space")

// SubjectChange is an assignment, the end of some, or a grant.
type SubjectChange struct {
	Subject Subject
	Change  grammar.Change
}

// Changed is the outcome of a change or a reset.
type Changed struct {
	// HadAny is false if there was nothing to take away, or a grant was a repeat.
	HadAny bool
	// Limit is the one that a grant has raised.
	Limit account.LimitStatus `json:",omitzero"`
	// GrantID is the grant's, given or made.
	GrantID string `json:",omitempty"`
	// Commit, unless nil, must be given to AwaitCommits before the answer is. Only a caller in a transaction gets one.
	Commit *changelog.Commit `json:"-"`
}

// Change changes a subject's terms. That is durable, so a server that saves nothing takes none.
func (e *Engine) Change(c *Caller, sc SubjectChange) (Changed, error) {
	h, err := e.holderOf(c, &sc.Subject, access.Write)
	switch {
	case err != nil:
		return Changed{}, err
	case len(h.Subject) > limiter.MaxKeySize:
		return Changed{}, policy.ErrSubjectSize
	case sc.Change.MayAdd() && !bytes.Equal(h.Policy.AppendSubject(nil, sc.Subject.Name), sc.Subject.Name):
		return Changed{}, errSpelling
	case e.AwaitSafe == nil && sc.Change.MayAdd():
		return Changed{}, errTermsNeedDirectory
	case !e.Store.IsUpgraded() && needsUpgrade(&sc.Change):
		return Changed{}, shards.ErrNotUpgraded
	case e.forwards(c):
		a, err := e.askOwner(c, policy.TagOf(h.Subject), sc.Change.Verb == grammar.Assign || sc.Change.ID != nil, PeerRequest{Change: &sc})
		return a.Changed, err
	}
	keys := h.Policy.Keys(h.Subject, new(sc.Change.Call()))
	changed, err := inView(e, c, PolicyDB, keys, func(v *txn.View) (Changed, error) {
		v.AfterClose(func() { e.noteRoomFor(&h) }) // or a check might not yet look for the first terms
		changed, err := e.changeIn(v, c, h, &sc.Change)
		if e.AwaitSafe != nil {
			key := e.Store.Key(PolicyDB, keys[0])
			changed.Commit = &changelog.Commit{Stripe: key.Stripe(), Time: v.Now()}
		}
		return changed, err
	})
	if err == nil && changed.Commit != nil && c.View == nil {
		err, changed.Commit = e.AwaitCommit(*changed.Commit), nil
	}
	return changed, err
}

func (e *Engine) changeIn(v *txn.View, c *Caller, h account.Holder, change *grammar.Change) (changed Changed, err error) {
	var status *account.SubjectStatus
	call := change.Call()
	was := describeTerms(v, h, &call)
	if change.Verb == grammar.Grant {
		if change.ID == nil {
			change.ID = []byte(rand.Text())
		}
		changed.GrantID = string(change.ID)
		status, err = e.limitsIn(v, h, call, &callOfOne)
	}
	if err == nil {
		editor := account.Editor{Holder: h, Records: v, By: c.User.Name, Now: v.Now(), TrustedNow: e.TrustedNow()}
		changed.HadAny, err = editor.Apply(change, status)
	}
	if err == nil && changed.HadAny {
		err = e.checkIn(v, h, call, ownCheck{purpose: account.ToRefresh})
		e.logChange(v, c, change.Name(), h, escaped("terms", strings.Join(change.Format(), " ")), was)
	}
	if err != nil || change.Verb != grammar.Grant {
		return changed, err
	}
	status, err = e.limitsIn(v, h, call, &callOfOne)
	for i := 0; err == nil && i < len(status.Limits); i++ {
		if status.Limits[i].Name == change.Limits[0].Name {
			changed.Limit = status.Limits[i]
		}
	}
	return changed, err
}

// needsUpgrade reports whether a change is one that the previous release does not understand.
func needsUpgrade(c *grammar.Change) bool {
	isCredit, endsOneGrant := c.Verb == grammar.Grant && c.For != 0, c.Verb == grammar.Unassign && c.ID != nil
	return c.Per != nil || c.Verb == grammar.Swap || isCredit || endsOneGrant
}

// Reset clears what a subject has spent, and any ban or pause; or with per values, what those have spent. Unless
// the subject is anonymous, it does so too for the address that it may spell.
func (e *Engine) Reset(c *Caller, l SubjectQuery) (Changed, error) {
	needed := access.Write
	if p, err := e.PoliciesFor(c).Find(l.Subject.Policy); err == nil && p.CheckMayReset {
		needed |= access.Check
	}
	h, err := e.holderOf(c, &l.Subject, needed)
	if err == nil {
		err = h.Policy.CheckPers(&l.Call)
	}
	switch {
	case err != nil || len(h.Subject) > limiter.MaxKeySize:
		return Changed{}, err
	case e.forwards(c):
		a, err := e.askOwner(c, policy.TagOf(h.Subject), false, PeerRequest{Reset: &l})
		return a.Changed, err
	}
	return inViewOf(e, c, &h, l, func(v *txn.View) (changed Changed, err error) {
		changed.HadAny, err = e.resetAndLog(v, c, h, &l.Call)
		if err == nil && !h.IsAnonymous && h.Policy.SeparatesAddresses() {
			var hadMore bool
			hadMore, err = e.resetAndLog(v, c, account.Holder{Policy: h.Policy, Subject: l.Subject.Name, IsAnonymous: true}, &l.Call)
			changed.HadAny = changed.HadAny || hadMore
		}
		return changed, err
	})
}

func (e *Engine) resetIn(v *txn.View, h account.Holder, call *grammar.Call) (hadAny bool, err error) {
	e.noteRoomFor(&h)
	editor := account.Editor{Holder: h, Records: v, Now: v.Now()}
	hadAny, err = editor.Reset(call)
	for _, key := range editor.KeysToReset(call) {
		hadAny = remove(v, key) || hadAny
	}
	if len(call.Pers) == 0 && e.pausedMs(v, &h) > 0 {
		editor.Resume()
		hadAny = true
	}
	return hadAny, err
}

func remove(v *txn.View, key []byte) (wasThere bool) {
	wasThere = v.Get(key).Kind != 0
	if wasThere {
		v.Put(key, shards.Entry{})
	}
	return wasThere
}
