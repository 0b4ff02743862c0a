package engine

import (
	"bytes"

	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// viewKeys is a transaction as the limiter needs it.
type viewKeys struct{ *txn.View }

func (v *viewKeys) Get(key *shards.Key, entry *shards.Entry) bool {
	*entry = v.View.Get(key.Name)
	return entry.Kind != 0
}

func (v *viewKeys) Put(key *shards.Key, entry *shards.Entry) { v.View.Put(key.Name, *entry) }

func (v *viewKeys) SetWeight(key *shards.Key, weight shards.Weight) {
	v.View.SetWeight(key.Name, weight)
}

func (v *viewKeys) GetHidden(key *shards.Key, entry *shards.Entry) (value []byte) {
	*entry, value = v.View.GetHidden(key.Name)
	return value
}

func (v *viewKeys) PutHidden(key *shards.Key, entry *shards.Entry, value []byte) {
	v.View.PutHidden(key.Name, *entry, value)
}

// inView runs a step in the caller's transaction, which must hold the keys, or else in
// one of its own.
func inView[T any](e *Engine, c *Caller, db int, keys [][]byte, step func(*txn.View) (T, error)) (T, error) {
	if c.View != nil {
		return step(c.View)
	}
	v := txn.NewView(e.Store, e.Now)
	defer v.Close()
	v.DB, v.User = db, c.User.Name
	for _, key := range keys {
		v.Declare(db, key)
	}
	v.Claim() // which lets it reach hidden records
	answer, err := step(v)
	if err == nil {
		err = v.Commit()
	}
	return answer, err
}

// inViewOf is inView with a holder's keys. For a secret, it adds those of the address which that may spell.
func inViewOf[T any](e *Engine, c *Caller, h *account.Holder, l SubjectQuery, step func(*txn.View) (T, error)) (T, error) {
	if c.View != nil {
		return step(c.View)
	}
	keys := h.Policy.Keys(h.Subject, &l.Call)
	if !bytes.Equal(l.Subject.Name, h.Subject) {
		keys = append(keys, h.Policy.Keys(l.Subject.Name, &l.Call)...)
	}
	return inView(e, c, PolicyDB, keys, step)
}
