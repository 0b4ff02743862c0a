package engine

import (
	"cmp"
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

// ErrDatabase refuses a database that a cluster does not have.
var ErrDatabase = errors.New("a cluster has only database 0")

// Standing is where a subject stands under a policy.
type Standing struct {
	// Limits is nil for a subject that is exempt.
	Limits []LimitStanding
	BanMs  int64
}

// LimitStanding is what is left of one limit.
type LimitStanding struct {
	// Rule is the limit as it was written.
	Name, Rule                string
	Limit, Remaining, ResetMs int64
}

// Inspect looks at each of a subject's limits. It changes nothing, and is not counted.
func (e *Engine) Inspect(c *Caller, s Subject) (Standing, error) {
	if err := authorizeLook(c.User, s.Name); err != nil {
		return Standing{}, err
	}
	p, err := e.PoliciesFor(c).Find(s.Policy)
	if err != nil {
		return Standing{}, err
	}
	look := Request{IsCheck: true, Request: limiter.Request{Options: limiter.Options{Peek: true}}}
	if _, err := p.Fill(&look.Request, s.Name, s.IsAnonymous, algorithms.Amount{}, nil); err != nil {
		return Standing{}, err
	}
	here := func() (Standing, error) {
		w, result := worker{limiter: limiter.New(e.Store)}, Result{policy: p}
		w.addKeys(e.Store, PolicyDB, &look)
		if err := w.decide(c, &look, w.keys, &result); err != nil {
			return Standing{}, err
		}
		return standingOf(p.LimitsFor(s.Name, s.IsAnonymous), &result), nil
	}
	return atOwner(e, c, s.Name, false, here, func(o Owner) (Standing, error) { return o.Inspect(c, s) })
}

func standingOf(limits []policy.Limit, look *Result) Standing {
	s := Standing{BanMs: look.WaitMs} // only a ban makes a cost of 0 wait
	for i, limit := range limits {
		d := &look.Layers[i]
		s.Limits = append(s.Limits, LimitStanding{limit.Name, limit.Text, d.Limit, d.Remaining, d.ResetMs})
	}
	return s
}

// Reset clears what a subject has spent, and any ban, whether or not it is anonymous. It
// reports whether there was anything.
func (e *Engine) Reset(c *Caller, s Subject) (bool, error) {
	if err := authorizeChange(c.User, s.Name); err != nil {
		return false, err
	}
	keys, err := e.KeysOf(c, s)
	if err != nil {
		return false, err
	}
	here := func() (bool, error) { return e.delete(c, PolicyDB, keys) }
	return atOwner(e, c, s.Name, false, here, func(o Owner) (bool, error) { return o.Reset(c, s) })
}

// KeysOf returns every key of PolicyDB in which something may be kept of a subject.
func (e *Engine) KeysOf(c *Caller, s Subject) ([][]byte, error) {
	p, err := e.PoliciesFor(c).Find(s.Policy)
	if err != nil || len(s.Name) > limiter.MaxKeySize {
		return nil, err
	}
	return p.Keys(s.Name), nil
}

// KeyInfo is what a key holds.
type KeyInfo struct {
	// Type is as txn.TypeName gives it.
	Type string
	// LifeMs is -1 for a key that does not expire.
	LifeMs int64
	// Algorithm and State are set for a limiter's key only.
	Algorithm string
	State     []algorithms.Field
}

// Describe looks at a key of any type.
func (e *Engine) Describe(c *Caller, key []byte) (KeyInfo, error) {
	if err := cmp.Or(authorizeLook(c.User, key), e.checkDatabase(c)); err != nil {
		return KeyInfo{}, err
	}
	here := func() (KeyInfo, error) {
		return inView(e, c, c.DB, [][]byte{key}, func(v *txn.View) (KeyInfo, error) {
			entry := v.Get(key)
			info := KeyInfo{Type: txn.TypeName(entry.Kind), LifeMs: v.LifeMs(key)}
			if algorithm := limiter.AlgorithmOf(&entry); algorithm != 0 {
				info.Algorithm, info.State = algorithm.String(), entry.State.Describe(algorithm)
			}
			return info, nil
		})
	}
	return atOwner(e, c, key, false, here, func(o Owner) (KeyInfo, error) { return o.Describe(c, key) })
}

// Delete removes a key of any type, and reports whether it was there.
func (e *Engine) Delete(c *Caller, key []byte) (bool, error) {
	if err := cmp.Or(authorizeChange(c.User, key), e.checkDatabase(c)); err != nil {
		return false, err
	}
	here := func() (bool, error) { return e.delete(c, c.DB, [][]byte{key}) }
	return atOwner(e, c, key, false, here, func(o Owner) (bool, error) { return o.Delete(c, key) })
}

func (e *Engine) delete(c *Caller, db int, keys [][]byte) (bool, error) {
	return inView(e, c, db, keys, func(v *txn.View) (hadAny bool, _ error) {
		for _, key := range keys {
			if v.Get(key).Kind != 0 {
				v.Put(key, shards.Entry{})
				hadAny = true
			}
		}
		return hadAny, nil
	})
}

func (e *Engine) checkDatabase(c *Caller) error {
	if c.DB != 0 && e.Store.IsPartitioned() {
		return ErrDatabase
	}
	return nil
}
