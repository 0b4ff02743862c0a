package web

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"time"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/usagefile"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

var usageTypes = map[usagefile.Format]string{usagefile.CSV: "text/csv; charset=utf-8", usagefile.JSONLines: "application/jsonl"}

// usage streams a whole export.
func (s site) usage(c apiCall) error {
	format := cmp.Or(usagefile.Format(c.parameters.Get("format")), usagefile.CSV)
	if usageTypes[format] == "" {
		return errors.New("format must be csv or jsonl")
	}
	options, err := grammar.ReadUsage(c.options)
	if err != nil {
		return err
	}
	options.Count = grammar.MaxUsageCount
	q := engine.UsageQuery{Policy: c.r.PathValue("policy"), Limit: c.parameters.Get("limit"), UsageOptions: options}
	nextPage := func(caller *engine.Caller) (engine.UsagePage, error) { return s.Engine.Usage(caller, q) }
	page, ok := endpoint.Ask(s.Backend, c.w, c.user, engine.PolicyDB, c.withOptions("RL.USAGE", q.Policy, q.Limit, "0"), nextPage)
	if !ok {
		return nil
	}
	name := q.Policy + "-" + q.Limit
	if q.IsPrevious {
		name += "-previous"
	}
	endpoint.SetHeaders(c.w, usageTypes[format])
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + string(format)}))

	file, caller := usagefile.NewWriter(c.w, format, page.HasPer), endpoint.NewCaller(c.user, engine.PolicyDB)
	err = writePage(c.w, file, page)
	for err == nil && page.Next != 0 {
		q.Cursor = page.Next
		page, err = nextPage(&caller)
		err = cmp.Or(err, s.Availability(), writePage(c.w, file, page))
	}
	if err != nil || file.Close() != nil {
		panic(http.ErrAbortHandler) // which breaks the transfer, so that nobody bills from half a file
	}
	return nil
}

func writePage(w http.ResponseWriter, file *usagefile.Writer, page engine.UsagePage) error {
	err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	for i := 0; i < len(page.Rows) && err == nil; i++ {
		u := &page.Rows[i]
		err = file.Write(usagefile.Row{
			Subject: string(u.Subject), Per: string(u.Per), Start: time.UnixMicro(int64(u.Start)), End: time.UnixMicro(int64(u.End)), Used: u.Used, Limit: u.Limit,
		})
	}
	return err
}
