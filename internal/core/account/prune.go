package account

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// pruneDelay lets a ledger's old periods gather, since to drop any rewrites all of its pages.
const pruneDelay = 30 * algorithms.Day

// Prune deletes the terms that have ended, and the periods and grants' ids that have been kept for long enough.
// It goes by a time that has surely come, and not by the clock.
func (s *Sweep) Prune(trustedNow, keep algorithms.Micros) error {
	isDue := func(from source, name []byte, entry *shards.Entry, value []byte) bool {
		switch entry.Kind {
		case termsKind:
			var ts terms
			return ts.appendRecord(value, nil) == nil && !slices.ContainsFunc(ts, func(t term) bool { return t.keptUntil() > trustedNow })
		case labelKind:
			return entry.Weight == shards.Pinned && entry.State.Time+keep+labelSlack <= trustedNow
		case grantIDKind:
			if !readGrantID(value).isMetered {
				return entry.State.Time+limiter.MaxKeep <= trustedNow
			}
			return entry.State.Time+keep <= trustedNow
		}
		return isLedger(entry) && s.meter.load(from, name, entry, value, anyCalendar) == nil && s.meter.OldestEnd()+keep+pruneDelay <= trustedNow
	}
	return s.each(shards.FamilyTable, isDue, func(name []byte) error {
		return s.editRecord(name, func(records *byName, text *policy.KeyText, entry *shards.Entry, value []byte) error {
			switch {
			case !isDue(records, name, entry, value): // it has changed since it was listed
			case isLedger(entry):
				return s.pruneLedger(records, text, entry.Kind, bytes.Clone(value), trustedNow-keep)
			default:
				records.PutHidden(name, shards.Entry{}, nil)
			}
			return nil
		})
	})
}

// pruneLedger is for the one that is loaded.
func (s *Sweep) pruneLedger(records *byName, text *policy.KeyText, kind shards.Kind, stored []byte, end algorithms.Micros) error {
	credits, err := creditsOf(records, text)
	isEmpty := s.meter.Prune(end, credits)
	switch err := cmp.Or(err, s.meter.Err()); {
	case err != nil:
		return err
	case isEmpty:
		s.meter.delete(records)
		return nil
	case kind == meterKind: // its days are not known until its zone is
		return nil
	}
	entry, value, err := s.meter.encode(records)
	if err == nil && !bytes.Equal(value, stored) {
		records.PutHidden(s.meter.name, entry, value)
	}
	return err
}

// creditsOf returns all that a ledger with this text may have drawn on.
func creditsOf(records source, text *policy.KeyText) (credits []ledger.Credit, err error) {
	family, own := termsOf(xxhash.Sum64(policy.Unescape(text.Policy))), text.Own()
	_, record := records.GetHidden(nameOf(family, &own))
	var ts terms
	err = ts.appendRecord(record, nil)
	if text.HasValue {
		own.HasValue, own.Value = true, text.Value
		_, record = records.GetHidden(nameOf(family, &own))
		err = cmp.Or(err, ts.appendRecord(record, nil))
	}
	for i := range ts {
		if ts[i].topic == creditTopic {
			credits = append(credits, ts[i].credit())
		}
	}
	return credits, err
}
