package client

import (
	"context"
	"errors"
	"iter"
	"time"
)

// usagePageSize is the server's largest, at which an export best outlasts a failover.
const usagePageSize = 10_000

var errUsageReply = errors.New("rlserver: the reply is no page of usage")

// UsageQuery names a limit that is durable, and has a calendar window.
type UsageQuery struct {
	Policy, Limit string
	// Previous asks for each subject's last closed period, in place of the open one.
	Previous bool
	// From and To, unless zero, ask for every period that overlaps the days between them. Only their dates count,
	// which are taken to be in the limit's zone. The day of To is left out.
	From, To time.Time
	// ByDay asks for a row for each day with use.
	ByDay bool
	// Subject, unless empty, asks for that one alone.
	Subject string
}

func (q UsageQuery) command(cursor string) []any {
	command := appendIf([]any{"RL.USAGE", q.Policy, q.Limit, cursor, "COUNT", usagePageSize}, q.Previous, "PREVIOUS")
	command = appendIf(command, !q.From.IsZero(), "FROM", q.From.Format(time.DateOnly))
	command = appendIf(command, !q.To.IsZero(), "TO", q.To.Format(time.DateOnly))
	return appendIf(appendIf(command, q.ByDay, "BY", "day"), q.Subject != "", "SUBJECT", q.Subject)
}

// Usage is what one subject used in one period, or on one day.
type Usage struct {
	Subject string
	// Per is empty unless the limit is counted for each value within a subject.
	Per         string
	Start, End  time.Time
	Used, Limit int64
}

// Usage yields each subject's usage once, from the whole cluster, and holds one page at a time.
// After an error it yields no more, and what it has yielded is not complete.
func (c *Client) Usage(ctx context.Context, q UsageQuery) iter.Seq2[Usage, error] {
	return func(yield func(Usage, error) bool) {
		for cursor, isFirst := "0", true; isFirst || cursor != "0"; isFirst = false {
			rows, err := c.usagePage(ctx, q, &cursor)
			if err != nil {
				yield(Usage{}, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// usagePage moves the cursor on.
func (c *Client) usagePage(ctx context.Context, q UsageQuery, cursor *string) (rows []Usage, err error) {
	reply, err := c.manage(ctx, q.command(*cursor))
	if err != nil {
		return nil, err
	}
	page, _ := reply.Slice()
	if len(page) != 2 {
		return nil, errUsageReply
	}
	*cursor, _ = page[0].(string)
	items, _ := page[1].([]any)
	for _, item := range items {
		row, _ := item.([]any)
		if len(row) < 5 {
			return nil, errUsageReply
		}
		number := func(i int) int64 { n, _ := row[i].(int64); return n }
		u := Usage{Start: time.UnixMilli(number(1)).UTC(), End: time.UnixMilli(number(2)).UTC(), Used: number(3), Limit: number(4)}
		u.Subject, _ = row[0].(string)
		if len(row) > 5 {
			u.Per, _ = row[5].(string)
		}
		rows = append(rows, u)
	}
	return rows, nil
}
