package archive

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/usagefile"
)

// usagePageSize is the server's largest, at which an export best outlasts a failover.
const usagePageSize = 10_000

// UsageQuery is the arguments of RL.USAGE, less the cursor.
type UsageQuery struct {
	Policy, Limit string
	Options       []string
}

// ExportUsage writes the usage of a policy's limit, a page at a time.
func (r *Remote) ExportUsage(ctx context.Context, q UsageQuery, out io.Writer, format usagefile.Format) error {
	var file *usagefile.Writer
	for cursor := "0"; file == nil || cursor != "0"; {
		args := redis.Args{q.Policy, q.Limit, cursor, "COUNT", usagePageSize, "WITHCOLUMNS"}.AddFlat(q.Options)
		var rows []any
		var columns []string
		err := retry(ctx, func() error {
			page, err := redis.Values(redis.DoContext(r.conn, ctx, "RL.USAGE", args...))
			if err == nil {
				_, err = redis.Scan(page, &cursor, &rows, &columns)
			}
			return err
		})
		if file == nil {
			file = usagefile.NewWriter(out, format, slices.Contains(columns, "per"))
		}
		for i := 0; i < len(rows) && err == nil; i++ {
			err = writeRow(file, rows[i])
		}
		if err != nil {
			return err
		}
	}
	return file.Close()
}

func writeRow(file *usagefile.Writer, reply any) error {
	var row usagefile.Row
	var startMs, endMs int64
	columns, err := redis.Values(reply, nil)
	if err == nil {
		columns, err = redis.Scan(columns, &row.Subject, &startMs, &endMs, &row.Used, &row.Limit)
	}
	if err == nil && len(columns) > 0 {
		_, err = redis.Scan(columns, &row.Per)
	}
	if err != nil {
		return err
	}
	row.Start, row.End = time.UnixMilli(startMs), time.UnixMilli(endMs)
	return file.Write(row)
}
