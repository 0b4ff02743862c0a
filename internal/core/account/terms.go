package account

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// topic is what a term is about. The numbers are stored.
type topic uint8

const (
	planTopic topic = iota + 1
	cycleTopic
	limitTopic
	grantTopic  // which ends with its window
	creditTopic // a grant that outlasts it
)

// term is one assignment or grant. Its bytes are those of the record that it was read from.
type term struct {
	topic topic
	// until is 0 for a term that does not end.
	until algorithms.Micros
	// name is a plan's, or a limit's stored one. number is a cycle's day or a grant's amount.
	name   []byte
	number int64
	// rule is what ruleText spells. It is nil if this process cannot read that, for want of a time zone.
	rule     *algorithms.Rule
	ruleText []byte
	// value, unless nil, is the one per value that it is for. Each value's terms have a record of their own.
	value []byte

	// origin is encoded apart, so that a check need not read it.
	origin []byte
}

// origin is who made a term, when and why.
type origin struct {
	at           algorithms.Micros
	by, note, id []byte
}

func (o origin) encode() []byte {
	return codec.AppendText(codec.AppendText(codec.AppendText(codec.AppendNumber(nil, o.at), o.by), o.note), o.id)
}

func (t *term) readOrigin() origin {
	in := codec.NewReader(t.origin)
	return origin{algorithms.Micros(in.Number()), in.Text(), in.Text(), in.Text()}
}

func (t *term) isGrant() bool { return t.topic >= grantTopic }

// grantID makes one for a grant of format 2 that has none.
func (t *term) grantID() []byte {
	if id := t.readOrigin().id; len(id) > 0 {
		return id
	}
	return strconv.AppendUint(nil, xxhash.Sum64(t.origin), 36)
}

func (t *term) credit() ledger.Credit {
	return ledger.Credit{ID: xxhash.Sum64(t.origin), Amount: t.number, Until: t.until}
}

func (t *term) untilMs() int64 { return int64(t.until / algorithms.Millisecond) }

// limitName returns what the term's limit is called now.
func (t *term) limitName(p *policy.Policy) string {
	if own := p.LimitStoredAs(string(t.name)); own != nil {
		return own.Name
	}
	return string(t.name)
}

// shownValue returns an assignment's plan, day or rule.
func (t *term) shownValue(p *policy.Policy) string {
	if t.topic == cycleTopic {
		return strconv.FormatInt(t.number, 10)
	}
	if t.topic == limitTopic {
		return string(t.ruleText)
	}
	if plan := p.Plan(t.name); plan != nil {
		return plan.Name
	}
	return string(t.name)
}

func (t *term) isLive(now algorithms.Micros) bool { return t.until == 0 || now < t.until }

// isFor reports whether the term is a rule or a grant for a limit, and holds for a per value.
func (t *term) isFor(limit *policy.Limit, value []byte) bool {
	return t.topic >= limitTopic && string(t.name) == limit.StoredName() && (t.value == nil || bytes.Equal(t.value, value))
}

// fits reports whether the term's rule can replace the limit's.
func (t *term) fits(limit *policy.Limit) bool {
	return t.rule != nil && limit.Admits(t.rule) == nil
}

// outranks reports whether the term applies in place of another, or of nil. One for a per value lies over
// the subject's, and of two alike, the one that ends lies over the one that does not.
func (t *term) outranks(other *term) bool {
	switch {
	case other == nil:
		return true
	case (t.value == nil) != (other.value == nil):
		return t.value != nil
	}
	return t.until != 0
}

// ruleAfterlife is how long what was spent under an assigned rule is carried over, once that has ended.
const ruleAfterlife = 366 * algorithms.Day

// keptUntil is when the term is of no more use.
func (t *term) keptUntil() algorithms.Micros {
	switch {
	case t.until == 0:
		return shards.Never
	case t.topic == limitTopic:
		return t.until + ruleAfterlife
	}
	return t.until
}

// terms is those of one or more of a subject's records.
type terms []term

// appendRecord adds the terms of the record for a per value, or for nil, of the subject's.
func (ts *terms) appendRecord(record, value []byte) error {
	in := codec.NewReader(record)
	for in.More() {
		*ts = slices.Grow(*ts, 1)[:len(*ts)+1]
		t := &(*ts)[len(*ts)-1]
		t.topic, t.until, t.name, t.ruleText, t.number = topic(in.Byte()), algorithms.Micros(in.Number()), in.Text(), in.Text(), in.Number()
		t.origin, t.value = in.Text(), value
		if t.topic == limitTopic {
			t.rule, _ = grammar.Rule(t.ruleText)
		}
	}
	return in.Err()
}

// readTerms returns the terms of the records for some per values, where nil stands for the subject's.
func (h *Holder) readTerms(records source, values ...[]byte) (ts terms, err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		_, record := records.GetHidden(h.termsName(values[i]))
		err = ts.appendRecord(record, values[i])
	}
	return ts, err
}

// recordsFor returns the per values whose terms bear on one, where nil stands for the subject.
func recordsFor(value []byte) [][]byte {
	if value == nil {
		return [][]byte{nil}
	}
	return [][]byte{nil, value}
}

// encode gives the zero entry if there are none.
func (ts terms) encode() (entry shards.Entry, record []byte) {
	for i := range ts {
		t := &ts[i]
		record = codec.AppendNumber(append(record, byte(t.topic)), t.until)
		record = codec.AppendNumber(codec.AppendText(codec.AppendText(record, t.name), t.ruleText), t.number)
		record = codec.AppendText(record, t.origin)
		entry = pinned(termsKind)
	}
	return entry, record
}

// find returns the plan or the cycle that is in force, or nil.
func (ts terms) find(about topic, now algorithms.Micros) (found *term) {
	for i := range ts {
		if t := &ts[i]; t.topic == about && t.isLive(now) && t.outranks(found) {
			found = t
		}
	}
	return found
}

// plan returns nil if none is assigned, or that has left the file.
func (ts terms) plan(p *policy.Policy, now algorithms.Micros) *policy.Replacement {
	if t := ts.find(planTopic, now); t != nil {
		return p.Plan(t.name)
	}
	return nil
}
