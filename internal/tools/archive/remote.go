// Package archive takes a backup from a server or a cluster into a file, and restores one. It also
// exports usage. It talks RESP to any one node.
package archive

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/shards"
)

const (
	// patience is how long a step is tried again, which outlasts a failover.
	patience   = 30 * time.Second
	leastTries = 3
	retryPause = 200 * time.Millisecond
	// replyTimeout is above what the server allows itself for any step.
	replyTimeout = 2 * time.Minute
)

// Login is how to reach a server.
type Login struct {
	// Addr is a host and port, or the path of a Unix socket.
	Addr           string
	User, Password string
	// TLS is nil for plain TCP.
	TLS *tls.Config
}

// Remote is a connection to a server.
type Remote struct {
	conn redis.Conn
	// Progress is told of the bytes done so far, and of how many there are in all, or -1.
	Progress func(done, total int64)
}

// Dial connects and logs in.
func Dial(ctx context.Context, l Login, progress func(done, total int64)) (*Remote, error) {
	network := "tcp"
	if strings.Contains(l.Addr, "/") {
		network = "unix"
	}
	conn, err := redis.DialContext(ctx, network, l.Addr, redis.DialUsername(l.User), redis.DialPassword(l.Password),
		redis.DialUseTLS(l.TLS != nil), redis.DialTLSConfig(l.TLS), redis.DialReadTimeout(replyTimeout), redis.DialWriteTimeout(replyTimeout))
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", l.Addr, err)
	}
	return &Remote{conn: conn, Progress: progress}, nil
}

// Close ends the connection.
func (r *Remote) Close() error { return r.conn.Close() }

// codeOf returns the first word of an error reply, or "" for any other error.
func codeOf(err error) string {
	reply, _ := errors.AsType[redis.Error](err)
	code, _, _ := strings.Cut(string(reply), " ")
	return code
}

// retry repeats a step for as long as the server says that its failure may pass.
func retry(ctx context.Context, step func() error) error {
	var firstFailure time.Time
	for tries := 1; ; tries++ {
		err := step()
		if tries == 1 {
			firstFailure = time.Now()
		}
		if codeOf(err) != "TRYAGAIN" || tries >= leastTries && time.Since(firstFailure) > patience || !periodic.Sleep(ctx, retryPause) {
			return err
		}
	}
}

// contents is what a server says of itself, or of its cluster.
type contents struct {
	Format    shards.Format `redis:"format"`
	Parts     int           `redis:"parts"`
	Keys      int           `redis:"keys"`
	Accounts  int           `redis:"accounts"`
	Databases int           `redis:"databases"`
	Policies  string        `redis:"policies"`
	Libraries string        `redis:"libraries"`

	IsMemoryOnly bool `redis:"memory_only"`
}

func (r *Remote) describe(ctx context.Context) (c contents, err error) {
	err = retry(ctx, func() error {
		fields, err := redis.Values(redis.DoContext(r.conn, ctx, "RL.BACKUP", "INFO"))
		if err != nil {
			return err
		}
		return redis.ScanStruct(fields, &c)
	})
	if code := codeOf(err); code == "NOAUTH" || code == "NOPERM" {
		err = fmt.Errorf("%w (log in as an admin, with --user and --password-file)", err)
	}
	return c, explainSilence(ctx, err)
}

// explainSilence is for the first call over a connection.
func explainSilence(ctx context.Context, err error) error {
	if err == nil || codeOf(err) != "" || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("the server gives no answer; is this its port for clients, and does it need --tls? %w", err)
}
