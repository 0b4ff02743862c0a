package command

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/usagefile"
)

const defaultUsageCount = 1000

func parseUsageQuery(args [][]byte) (q engine.UsageQuery, err error) {
	cursor, err := strconv.ParseUint(string(args[2]), 10, 64)
	if err != nil {
		return q, limiter.Invalid("cursor", args[2], errors.New("expected 0, or what the page before gave"))
	}
	q.UsageOptions, err = grammar.ReadUsage(args[3:])
	q.Policy, q.Limit, q.Cursor, q.Count = string(args[0]), string(args[1]), engine.Cursor(cursor), cmp.Or(q.Count, defaultUsageCount)
	return q, err
}

// listUsage replies as SCAN does: with the next cursor, and the rows.
func listUsage(s *Session, args [][]byte) error {
	q, err := parseUsageQuery(args)
	if err != nil {
		return err
	}
	page, err := s.service.Engine.Usage(&s.caller, q)
	if err != nil {
		return err
	}
	s.out.Array(2 + countTrue(q.WithColumns))
	s.out.String(strconv.FormatUint(uint64(page.Next), 10))
	s.out.Array(len(page.Rows))
	for _, row := range page.Rows {
		s.out.Array(5 + countTrue(page.HasPer))
		s.out.Bulk(row.Subject)
		for _, n := range [...]int64{int64(row.Start / algorithms.Millisecond), int64(row.End / algorithms.Millisecond), row.Used, row.Limit} {
			s.out.Int(n)
		}
		if page.HasPer {
			s.out.Bulk(row.Per)
		}
	}
	if q.WithColumns {
		columns := usagefile.Columns(page.HasPer)
		s.out.Array(len(columns))
		for _, name := range columns {
			s.out.String(name)
		}
	}
	return nil
}

func purgeSubjects(s *Session, args [][]byte) error {
	subjects, err := s.service.Engine.Purge(&s.caller, args[0], args[1])
	s.out.Int(int64(subjects))
	return err
}
