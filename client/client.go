package client

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	defaultTimeout  = 100 * time.Millisecond
	warningInterval = time.Minute
	// The pause before a retry doubles from the first to the longest.
	firstPause, longestPause = 25 * time.Millisecond, time.Second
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
	// Retries is how many more times a call that meets an outage is sent before OnOutage decides.
	// Each try gets Timeout, and the pause between them doubles from 25 ms to a second, so 7
	// outlast a failover. Each spend then gets an id, and is still charged once. The default is 0.
	Retries int

	Username, Password string
	// TLS turns TLS on.
	TLS *tls.Config
	// DB is the database, from 0 to 15.
	DB int
	// PoolSize is the most calls in flight to one server at once. The default is 10 for each CPU.
	PoolSize int
}

func (o *Options) check() error {
	switch {
	case o.Addr == "":
		return errors.New("rlserver: Options.Addr is required")
	case o.Timeout < 0 || o.DB < 0 || o.PoolSize < 0 || o.Retries < 0:
		return errors.New("rlserver: Options.Timeout, Retries, DB and PoolSize cannot be negative")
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
	turns    *turns
	denials  denials
	retries  int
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
	c := &Client{conn: conn, turns: newTurns(conn), retries: o.Retries, fallback: o.OnOutage, warnings: rate.Sometimes{Interval: warningInterval}}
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

// ask has the server decide a request that has been checked. It does not wait for a server
// that is known to be away.
func (c *Client) ask(ctx context.Context, r *request) (outcome, error) {
	last, wantsHeaders := ctx.Value(headersKey{}).(*atomic.Pointer[describedDecision])
	original, asked := *r, time.Now()
	if known, ok := c.denials.recall(r); ok && (known.headers != nil || !wantsHeaders) {
		if wantsHeaders {
			last.Store(&known)
		}
		return outcome{Decision: known.decision}, nil
	}
	if r.settles || r.mode == algorithms.Refund || r.mode == algorithms.Release {
		defer c.denials.forget()
	}
	if c.retries > 0 && r.needsID() {
		r.Charge = r.withID()
	}
	o, headers, err := c.askServer(ctx, r, wantsHeaders)
	if wantsHeaders && err == nil {
		last.Store(&describedDecision{o.Decision, headers})
	}
	if err == nil && !o.Allowed && original.mayBeRemembered() {
		c.denials.remember(original.name(), describedDecision{o.Decision, headers}, asked)
	}
	return o, err
}

func (c *Client) send(ctx context.Context, r *request, options ...any) (*redis.Cmd, error) {
	return c.resend(ctx, c.conn.timeout, r.forgottenAt(), append(r.command(), options...))
}

// resend retries a command that is safe to run twice until a time, when its id may be forgotten.
func (c *Client) resend(ctx context.Context, timeout time.Duration, forgotten time.Time, command []any) (*redis.Cmd, error) {
	retries := c.retries
	if c.conn.breaker.err() != nil {
		retries = 0
	}
	reply, err := c.conn.doWithin(ctx, timeout, command)
	for pause := firstPause; retries > 0 && isOutage(err) && time.Until(forgotten) >= pause+timeout; retries, pause = retries-1, min(2*pause, longestPause) {
		err = sleep(ctx, pause)
		if err == nil {
			reply, err = c.conn.doWithin(ctx, timeout, command)
		}
	}
	return reply, err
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
