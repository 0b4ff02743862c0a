package client

import (
	"cmp"
	"context"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limitheaders"
)

// headersKey is in the context that Middleware gives. Its value is where to leave a call's describedDecision.
type headersKey struct{}

// describedDecision is a decision with its HTTP headers, if those were asked for.
type describedDecision struct {
	decision Decision
	headers  map[string]string
}

// askServer has the server write the headers, if they are wanted and only it knows the limit that binds.
func (c *Client) askServer(ctx context.Context, r *request, wantsHeaders bool) (outcome, map[string]string, error) {
	only := r.only()
	if wantsHeaders && only == nil {
		reply, err := c.send(ctx, r, "VERBOSE")
		if err != nil {
			return outcome{}, nil, err
		}
		return readVerbose(reply)
	}
	reply, err := c.send(ctx, r)
	if err != nil {
		return outcome{}, nil, err
	}
	o, err := readOutcome(reply)
	if err != nil || !wantsHeaders {
		return o, nil, err
	}
	now := algorithms.Micros(cmp.Or(r.at, time.Now()).UnixMicro())
	return o, headersOf(o.Decision, limitheaders.WindowMs(&only.limit.rule, now)), nil
}

// headersOf describes a limit that has no name. The window is 0 if it is not known.
func headersOf(d Decision, windowMs int64) map[string]string {
	l := limitheaders.Limit{
		Name: "default", Limit: d.Limit, Remaining: d.Remaining, WindowMs: windowMs, ResetMs: toMillis(d.Reset),
	}
	if !d.Allowed && d.Wait != Never {
		l.RetryMs = toMillis(d.Wait)
	}
	headers := map[string]string{}
	for _, name := range l.Names() {
		if knowsNumbers := !d.Fallback || d.Limit != 0; knowsNumbers || name == limitheaders.RetryAfter {
			headers[string(name)] = string(l.AppendValue(nil, name))
		}
	}
	return headers
}
