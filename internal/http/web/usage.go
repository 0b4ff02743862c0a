package web

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/usagefile"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

var usageTypes = map[usagefile.Format]string{usagefile.CSV: "text/csv; charset=utf-8", usagefile.JSONLines: "application/jsonl"}

// usage streams a whole export.
func (s *site) usage(c *call) error {
	format := cmp.Or(usagefile.Format(c.parameters.get("format")), usagefile.CSV)
	if usageTypes[format] == "" {
		return errors.New("format must be csv or jsonl")
	}
	words := slices.Clone(c.parameters.options)
	for i := range words { // for the export outlasts the handler
		words[i] = bytes.Clone(words[i])
	}
	options, err := grammar.ReadUsage(words)
	if err != nil {
		return err
	}
	options.Count = grammar.MaxUsageCount
	q := engine.UsageQuery{Policy: string(c.Name), Limit: string(c.parameters.get("limit")), UsageOptions: options}
	first := func(caller *engine.Caller) (engine.UsagePage, error) { return s.Engine.Usage(caller, q) }
	page, ok := endpoint.Ask(&c.Exchange, c.withOptions("RL.USAGE", q.Policy, q.Limit, "0"), first)
	if !ok {
		return nil
	}
	name := q.Policy + "-" + q.Limit
	if q.IsPrevious {
		name += "-previous"
	}
	c.Begin(http.StatusOK, usageTypes[format])
	c.Response.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + string(format)}))
	e := &export{Backend: s.Backend, caller: endpoint.NewCaller(c.User), query: q}
	e.file = usagefile.NewWriter(&e.unread, format, page.HasPer)
	e.err = e.write(page)
	if c.Request.Header.IsHTTP11() {
		c.SetBodyStream(e, chunked)
	} else {
		c.streamUntilClose(e)
	}
	return nil
}

// streamUntilClose is for HTTP/1.0, which nginx speaks by default, and which has no chunks.
func (c *call) streamUntilClose(body io.Reader) {
	c.SetConnectionClose()
	c.HijackSetNoResponse(true)
	c.Hijack(func(net.Conn) {})
	if c.IsHead() {
		body = http.NoBody
	}
	_, err := io.Copy(c.Conn(), io.MultiReader(bytes.NewReader(c.Response.Header.Header()), body))
	if err != nil {
		connectionOf(c.RequestCtx).reset()
	}
}

// export is a file that is fetched a page at a time, as it is read. An error breaks the transfer, so
// that nobody bills from half a file.
type export struct {
	*endpoint.Backend
	caller engine.Caller
	query  engine.UsageQuery
	file   *usagefile.Writer
	unread bytes.Buffer
	// err is io.EOF after the last page.
	err error
}

func (e *export) Read(p []byte) (int, error) {
	for e.unread.Len() == 0 && e.err == nil {
		page, err := e.Engine.Usage(&e.caller, e.query)
		e.err = cmp.Or(err, e.Availability(), e.write(page))
	}
	if e.unread.Len() > 0 && (e.err == nil || errors.Is(e.err, io.EOF)) {
		return e.unread.Read(p)
	}
	return 0, e.err
}

func (e *export) write(page engine.UsagePage) (err error) {
	for i := 0; i < len(page.Rows) && err == nil; i++ {
		u := &page.Rows[i]
		err = e.file.Write(usagefile.Row{
			Subject: string(u.Subject), Per: string(u.Per), Start: time.UnixMicro(int64(u.Start)), End: time.UnixMicro(int64(u.End)), Used: u.Used, Limit: u.Limit,
		})
	}
	e.query.Cursor = page.Next
	if err != nil || page.Next != 0 {
		return err
	}
	return cmp.Or(e.file.Close(), io.EOF)
}
