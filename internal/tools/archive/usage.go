package archive

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/core/usagefile"
)

// usagePageSize is the server's largest, at which an export best outlasts a failover.
const usagePageSize = 10_000

// UsageQuery is the arguments of RL.USAGE, less the cursor.
type UsageQuery struct {
	Policy, Limit string
	Options       []string
}

type usagePage struct {
	next    string
	rows    []any
	columns []string
	err     error
}

// ExportUsage writes the usage of a policy's limit. The server makes each page while the one before is written.
func (r *Remote) ExportUsage(ctx context.Context, q UsageQuery, out io.Writer, format usagefile.Format) error {
	page := r.usagePage(ctx, q, "0")
	page.err = explainSilence(ctx, page.err)
	file := usagefile.NewWriter(out, format, slices.Contains(page.columns, "per"))
	for page.err == nil && page.next != "0" {
		next := make(chan usagePage)
		go func(cursor string) { next <- r.usagePage(ctx, q, cursor) }(page.next)
		runtime.Gosched() // for it to ask, if there is only one core
		err := writeRows(file, page.rows)
		page = <-next
		page.err = cmp.Or(err, page.err)
	}
	if page.err != nil {
		return page.err
	}
	return cmp.Or(writeRows(file, page.rows), file.Close())
}

func (r *Remote) usagePage(ctx context.Context, q UsageQuery, cursor string) (page usagePage) {
	args := redis.Args{q.Policy, q.Limit, cursor, "COUNT", usagePageSize, "WITHCOLUMNS"}.AddFlat(q.Options)
	page.err = retry(ctx, func() error {
		reply, err := redis.Values(redis.DoContext(r.conn, ctx, "RL.USAGE", args...))
		if err == nil {
			_, err = redis.Scan(reply, &page.next, &page.rows, &page.columns)
		}
		return err
	})
	return page
}

func writeRows(file *usagefile.Writer, rows []any) error {
	var row usagefile.Row
	var startMs, endMs int64
	for _, reply := range rows {
		columns, err := redis.Values(reply, nil)
		if err == nil {
			columns, err = redis.Scan(columns, &row.Subject, &startMs, &endMs, &row.Used, &row.Limit)
		}
		if err == nil && len(columns) > 0 {
			_, err = redis.Scan(columns, &row.Per)
		}
		if err == nil {
			row.Start, row.End = time.UnixMilli(startMs), time.UnixMilli(endMs)
			err = file.Write(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
