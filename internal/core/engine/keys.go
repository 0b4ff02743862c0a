package engine

import (
	"cmp"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/top"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// ErrDatabase refuses a database that a cluster does not have.
var ErrDatabase = fault.New(fault.Invalid, "a cluster has only database 0")

// KeyQuery is a key in the caller's database.
type KeyQuery struct {
	Key []byte
	// WantsUse asks what a limiter's key has left. That takes a rule, which a key does not keep: the one
	// that Rule spells, or else that of a recent call, if one is remembered.
	WantsUse bool
	Rule     string
	// Cost, unless 0, stands in for that of a call which is not remembered.
	Cost int64 `json:",omitempty"`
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
	// Use is nil unless it was asked for and a rule is known, which has this Limit.
	Use   *account.Use
	Limit int64
	// Call, unless nil, is the one whose wait Use gives. Line is nil unless calls wait for the key.
	Call *account.RecentCall `json:",omitempty"`
	Line *account.LineStatus `json:",omitempty"`
}

// Describe looks at a key of any type.
func (e *Engine) Describe(c *Caller, l KeyQuery) (KeyInfo, error) {
	switch err := cmp.Or(authorizeRole(c.User, access.Read), authorizeName(c.User, l.Key), e.checkDatabase(c)); {
	case err != nil:
		return KeyInfo{}, err
	case e.forwards(c):
		a, err := e.askOwner(c, l.Key, true, PeerRequest{Describe: &l})
		return a.Key, err
	}
	info, err := inView(e, c, c.DB, [][]byte{l.Key}, func(v *txn.View) (info KeyInfo, err error) {
		entry := v.Get(l.Key)
		info.Type, info.LifeMs = txn.TypeName(entry.Kind), v.LifeMs(l.Key)
		if algorithm := limiter.AlgorithmOf(&entry); algorithm != 0 {
			info.Algorithm, info.State = algorithm.String(), entry.State.Describe(algorithm)
		}
		if l.WantsUse {
			err = e.addUse(&info, v, l, &entry)
		}
		return info, err
	})
	if l.WantsUse {
		info.Line = e.lines.find(appendKeyLine(nil, c.DB, l.Key)).statusWithCalls()
	}
	return info, err
}

// addUse adds nothing if no rule is known. A key that is absent has that of its recent call, if any.
func (e *Engine) addUse(info *KeyInfo, v *txn.View, l KeyQuery, entry *shards.Entry) (err error) {
	algorithm, recent := limiter.AlgorithmOf(entry), e.recentCall(top.Scope{DB: v.DB}, l.Key, l.Cost)
	if entry.Kind == 0 {
		algorithm = recent.Rule.Algorithm
	}
	if algorithm == 0 {
		return nil
	}
	next := algorithms.Call{Now: v.Now(), Cost: algorithms.Units(1)}
	if entry.Replayed {
		next.Now = entry.State.Time
	}
	if recent.Time == 0 || recent.Rule.Algorithm == algorithm {
		next.Cost, next.Mode, next.MaxWait, info.Call = recent.Cost, recent.Mode, recent.MaxWait, account.DescribeCall(&recent)
	}
	info.Algorithm = algorithm.String()
	rule := recent.Rule
	if l.Rule != "" {
		rule, err = grammar.RuleOf(algorithm, []byte(l.Rule))
	}
	if rule.Algorithm == algorithm {
		info.Use, info.Limit = new(account.UseOf(&entry.State, rule, next)), rule.Limit.Floor()
	}
	return err
}

// Delete removes a key of any type, and reports whether it was there.
func (e *Engine) Delete(c *Caller, key []byte) (bool, error) {
	switch err := cmp.Or(authorizeRole(c.User, access.Write), authorizeName(c.User, key), e.checkDatabase(c)); {
	case err != nil:
		return false, err
	case e.forwards(c):
		a, err := e.askOwner(c, key, false, PeerRequest{Delete: &KeyQuery{Key: key}})
		return a.Changed.HadAny, err
	}
	defer e.NoteRoom(c.DB, key)
	return inView(e, c, c.DB, [][]byte{key}, func(v *txn.View) (bool, error) {
		before := v.Savepoint()
		wasThere := remove(v, key)
		return wasThere, e.AuditKeys(v, c, before, "del")
	})
}

func (e *Engine) checkDatabase(c *Caller) error {
	if c.DB != 0 && e.Store.IsPartitioned() {
		return ErrDatabase
	}
	return nil
}
