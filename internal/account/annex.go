package account

import (
	"errors"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// With many subjects, to find one more record would add half to the cost of a check. So a check
// leaves an annex beside the key of the policy's longest limit, and later ones read the terms there.
// The annex has when their record expires, or 0 for never, and of each term what a decision needs.
// It is empty for a subject with no terms.

// ErrNoAnnex asks for a check to be decided again, with AppendTermsKey. Nothing has changed.
var ErrNoAnnex = errors.New("the check needs the key of the subject's terms")

// termsSource is where a check reads the terms.
type termsSource struct {
	// mayHaveTerms is false if nobody has any under the policy. hasTermsKey says that theirs is the last key.
	mayHaveTerms, hasTermsKey bool
	termsKeyName, termsCopy   []byte
	// needsAnnex says that newAnnex is to be stored.
	needsAnnex bool
	newAnnex   []byte
}

// takesAnnex is false if each per value would get a copy.
func takesAnnex(p *policy.Policy) bool { return p.Limits[p.Longest].Per == "" }

// LikelyNeedsTermsKey guesses whether the decision would fail with ErrNoAnnex. The check's keys
// must have been prefetched.
func (c *Check) LikelyNeedsTermsKey(keys []shards.Key, store *shards.Store) bool {
	return c.mayHaveTerms && !c.hasTermsKey && !store.LikelyHasAnnex(&keys[c.Policy.Longest])
}

// AppendTermsKey appends it to the check's other keys.
func (c *Check) AppendTermsKey(keys []shards.Key, store *shards.Store) []shards.Key {
	c.termsKeyName, c.hasTermsKey = c.holder.appendName(c.termsKeyName, termsOf(c.Policy), c.Tag, len(c.Policy.Limits), c.call), true
	keys = slices.Grow(keys, 1)[:len(keys)+1]
	store.SetHiddenKey(&keys[len(keys)-1], 0, c.termsKeyName)
	return keys
}

func (c *Check) loadTerms(space limiter.Keyspace, keys []shards.Key) error {
	annex, hasAnnex := space.Annex(&keys[c.Policy.Longest])
	c.needsAnnex = !hasAnnex && takesAnnex(c.Policy)
	if hasAnnex {
		return c.terms.readAnnex(c.keep(annex), space.Now())
	}
	if !c.hasTermsKey {
		return ErrNoAnnex
	}
	err := c.terms.read(c.keep(space.GetHidden(&keys[len(keys)-1], &c.entry)))
	c.newAnnex = c.terms.appendAnnex(c.newAnnex[:0], c.entry.Expires)
	return err
}

// keep copies the terms' bytes if they are needed past the next write to the store.
func (c *Check) keep(value []byte) []byte {
	if len(c.meters) == 0 && c.Purpose == ToDecide {
		return value
	}
	c.termsCopy = append(c.termsCopy[:0], value...)
	return c.termsCopy
}

// Finish implements limiter.Extension.
func (c *Check) Finish(space limiter.Keyspace, keys []shards.Key) {
	if c.mayHaveTerms && c.needsAnnex {
		space.SetAnnex(&keys[c.Policy.Longest], c.Tag, c.newAnnex)
	}
}

func (ts terms) appendAnnex(buf []byte, expires algorithms.Micros) []byte {
	if len(ts) == 0 {
		return buf
	}
	if expires == shards.Never {
		expires = 0
	}
	buf = codec.AppendNumber(buf, expires)
	for i := range ts {
		t := &ts[i]
		buf = codec.AppendText(codec.AppendNumber(append(buf, byte(t.topic)), t.until), t.name)
		if t.topic == limitTopic {
			buf = grammar.AppendPacked(buf, &t.rule)
		} else {
			buf = codec.AppendNumber(buf, t.number)
		}
	}
	return buf
}

// readAnnex sets no origin and no ruleText.
func (ts *terms) readAnnex(annex []byte, now algorithms.Micros) error {
	in := codec.NewReader(annex)
	*ts = (*ts)[:0]
	if !in.More() {
		return nil
	}
	if expires := algorithms.Micros(in.Number()); expires != 0 && expires <= now {
		return nil
	}
	for in.More() {
		t := ts.add()
		t.topic, t.until, t.name = topic(in.Byte()), algorithms.Micros(in.Number()), in.Text()
		if t.topic != limitTopic {
			t.number = in.Number()
		} else if err := grammar.ReadPacked(&in, &t.rule); err != nil {
			return err
		}
	}
	return in.Err()
}
