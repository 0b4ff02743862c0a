package account

import (
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Stranded is what a policy.Drop would put out of reach.
type Stranded struct {
	// Usage counts ledgers and durable keys, and Terms the records that have an assignment or a grant.
	Usage, Terms int
	// Example is one of their subjects.
	Example []byte
}

// Add takes in what was found elsewhere.
func (s *Stranded) Add(other Stranded) {
	s.Usage, s.Terms = s.Usage+other.Usage, s.Terms+other.Terms
	if s.Example == nil {
		s.Example = slices.Clone(other.Example)
	}
}

// FindStranded returns what each drop would strand in the stripe.
func (s *Sweep) FindStranded(drops []policy.Drop) ([]Stranded, error) {
	found, byPolicy := make([]Stranded, len(drops)), map[string][]int{}
	for i, drop := range drops {
		name := string(policy.AppendEscaped(nil, drop.Policy))
		byPolicy[name] = append(byPolicy[name], i)
	}
	var text policy.KeyText
	var ts terms
	countRecord := func(_ source, name []byte, entry *shards.Entry, value []byte) bool {
		if !text.Read(shards.FamilyText(name)) {
			return false
		}
		for _, i := range byPolicy[string(text.Policy)] {
			drop := &drops[i]
			ts = ts[:0]
			switch {
			case drop.OnlyFingerprints && !fingerprint.Is(text.Subject):
			case isLedger(entry) && drop.Plan == "" && (drop.Limit == "" || drop.Limit == string(policy.Unescape(text.Limit))):
				found[i].Add(Stranded{Usage: 1, Example: text.Subject})
			case entry.Kind == termsKind && ts.appendRecord(value, nil) == nil && ts.dependOn(drop, s.Now()):
				found[i].Add(Stranded{Terms: 1, Example: text.Subject})
			}
		}
		return false
	}
	countKey := func(_ source, name []byte, _ *shards.Entry, _ []byte) bool {
		if !text.ReadKey(name) {
			return false
		}
		for _, i := range byPolicy[string(text.Policy)] {
			if drops[i].OnlyFingerprints && !fingerprint.Is(text.Subject) {
				continue
			}
			if !drops[i].OnlyUsage && slices.Contains(drops[i].Durable, string(policy.Unescape(text.Limit))) {
				found[i].Add(Stranded{Usage: 1, Example: text.Subject})
			}
		}
		return false
	}
	err := s.each(shards.FamilyTable, countRecord, nil)
	if slices.ContainsFunc(drops, func(d policy.Drop) bool { return d.Durable != nil }) {
		err = cmp.Or(err, s.each(shards.KeyTable, countKey, nil))
	}
	return found, err
}

func (ts terms) dependOn(drop *policy.Drop, now algorithms.Micros) bool {
	return !drop.OnlyUsage && slices.ContainsFunc(ts, func(t term) bool {
		switch {
		case !t.isLive(now):
			return false
		case drop.Plan != "":
			return t.topic == planTopic && string(t.name) == drop.Plan
		case drop.Limit != "":
			return t.topic >= limitTopic && string(t.name) == drop.Limit
		}
		return true
	})
}
