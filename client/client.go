package client

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
)

const (
	defaultTimeout  = 100 * time.Millisecond
	warningInterval = time.Minute
)

// Options configures a [Client]. Addr and OnOutage are required.
type Options struct {
	// Addr is host:port, or the absolute path of a Unix socket.
	Addr string
	// OnOutage decides when the server cannot. There is no default.
	OnOutage Fallback
	// Timeout is how long a call waits for the server, connecting included, before
	// OnOutage decides. The default is 100 ms.
	Timeout time.Duration

	Username, Password string
	// TLS turns TLS on.
	TLS *tls.Config
	// DB is the database, from 0 to 15.
	DB int
	// PoolSize is the most calls in flight at once. The default is 10 for each CPU.
	PoolSize int
}

func (o *Options) check() error {
	switch {
	case o.Addr == "":
		return errors.New("rlserver: Options.Addr is required")
	case o.Timeout < 0 || o.DB < 0 || o.PoolSize < 0:
		return errors.New("rlserver: Options.Timeout, DB and PoolSize cannot be negative")
	}
	return o.OnOutage.check()
}

// Client asks one rlserver for decisions. It is safe for concurrent use.
//
// After five calls in a row get no answer, it stops asking, and its fallback decides
// at once until a probe in the background finds the server again. While the fallback
// decides, the default [slog] logger gets a warning a minute.
type Client struct {
	conn     *connection
	fallback Fallback
	local    *localLimiter // nil except under FailLocal
	warnings rate.Sometimes
}

// Connect returns a client, having tried the server for up to 3 s. It fails if the
// server refuses the login, but not if the server is away: a service must be able to
// start during an outage.
func Connect(ctx context.Context, o Options) (*Client, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	conn := newConnection(o)
	switch err := conn.probe(ctx); {
	case ctx.Err() != nil:
		return nil, errors.Join(ctx.Err(), conn.close())
	case isOutage(err):
		conn.breaker.open(err)
	case err != nil:
		return nil, errors.Join(err, conn.close())
	}
	c := &Client{conn: conn, fallback: o.OnOutage, warnings: rate.Sometimes{Interval: warningInterval}}
	if o.OnOutage.kind == failLocal {
		c.local = newLocalLimiter(o.OnOutage.share)
	}
	return c, nil
}

// Close closes the connections. Later calls return an error. Close any [Leaser] first.
func (c *Client) Close() error { return c.conn.close() }

// decide has the server decide a request, or else the fallback.
func (c *Client) decide(ctx context.Context, r *request) (outcome, error) {
	if err := r.check(); err != nil {
		return outcome{}, err
	}
	if c.local != nil && r.isPolicy() {
		// Refused now, and not first during an outage.
		if err := checkStandIns(r.layers[0]); err != nil {
			return outcome{}, err
		}
	}
	o, err := c.ask(ctx, r)
	if isOutage(err) {
		return c.fallBack(ctx, r, err), nil
	}
	return o, err
}

func (c *Client) ask(ctx context.Context, r *request) (outcome, error) {
	reply, err := c.conn.do(ctx, r.command()...)
	if err != nil {
		return outcome{}, err
	}
	return readOutcome(reply)
}

func (c *Client) fallBack(ctx context.Context, r *request, cause error) (o outcome) {
	c.warnings.Do(func() { slog.WarnContext(ctx, "rate limits are being decided without the server", "error", cause) })
	switch {
	case c.local != nil:
		o = c.local.decide(r)
	case c.fallback.kind == failOpen || r.alwaysPasses():
		o.Allowed, o.taken = true, int64(r.layers[0].cost)
	default:
		o.Wait = outageWait
	}
	o.Fallback = true
	return o
}
