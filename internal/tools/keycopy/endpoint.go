package keycopy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// Address says how to reach one end of a copy.
type Address struct {
	// URL is redis://user:password@host:port/db, or rediss:// for TLS.
	URL string
	// Password, unless empty, replaces the URL's. TLS has the certificates for rediss://.
	Password string
	TLS      *tls.Config
}

// Endpoint is a server, or a cluster. It never sends a command twice.
type Endpoint struct {
	name string // without the login
	db   int
	// primaries hold the keys between them.
	primaries []*node
	// owners has the primary of each slot, or is nil for a single server.
	owners []*node
}

var errURL = errors.New("expected a URL such as redis://host:6379, or rediss://user:password@host:6379/0, with any of / ? # % in a password percent-encoded")

// Dial connects, and finds the rest of the cluster if there is one.
func Dial(ctx context.Context, a Address) (*Endpoint, error) {
	o, err := a.options()
	if err != nil {
		return nil, err
	}
	e := &Endpoint{name: o.Addr, db: o.DB}
	if err := e.connect(ctx, o); err != nil {
		if o.TLSConfig != nil && errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: it may be unreachable, or not speak TLS, which rediss:// asks for", err)
		}
		if o.TLSConfig == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
			err = fmt.Errorf("%w: it hung up, as a port with TLS does unless the URL begins with rediss://", err)
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", e.name, err), e.Close())
	}
	return e, nil
}

func (a Address) options() (*redis.Options, error) {
	parsed, err := url.Parse(a.URL)
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") { // whose errors would show the password
		return nil, errURL
	}
	o, err := redis.ParseURL(a.URL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errURL, err)
	}
	if _, hasPassword := parsed.User.Password(); !hasPassword && a.Password == "" { // as redis-cli reads it
		o.Username, o.Password = "", o.Username
	}
	o.MaxRetries, o.DialerRetries = -1, 1 // a write that is sent twice could add to a list twice
	o.Password, o.Protocol, o.PoolSize = cmp.Or(a.Password, o.Password), 2, transactionsAtOnce
	o.ReadTimeout, o.DisableIdentity = cmp.Or(o.ReadTimeout, time.Minute), true
	if o.TLSConfig != nil && a.TLS != nil {
		o.TLSConfig.RootCAs, o.TLSConfig.Certificates = a.TLS.RootCAs, a.TLS.Certificates
	}
	return o, nil
}

func (e *Endpoint) connect(ctx context.Context, o *redis.Options) error {
	first, err := dialNode(ctx, o)
	if err != nil {
		return err
	}
	if first.info["cluster_enabled"] != "1" {
		e.primaries = []*node{first}
		return nil
	}
	ranges, err := first.slotRanges(ctx)
	if err := errors.Join(err, first.Close()); err != nil {
		return err
	}
	return e.dialOwners(ctx, o, ranges)
}

// Close ends the connections.
func (e *Endpoint) Close() (err error) {
	for _, n := range e.primaries {
		err = errors.Join(err, n.Close())
	}
	return err
}

func (e *Endpoint) ownerOf(name string) *node {
	if e.owners == nil {
		return e.primaries[0]
	}
	return e.owners[slot.Of([]byte(name))]
}

// overlaps reports whether both hold the same keys, under whatever names they were reached.
func (e *Endpoint) overlaps(other *Endpoint) bool {
	return e.db == other.db && slices.ContainsFunc(e.primaries, func(n *node) bool {
		return slices.ContainsFunc(other.primaries, n.isSameServer)
	})
}

// checkSinceDial fails if keys may have been missed or lost, because a server has restarted or a slot has
// moved. It counts the keys that were dropped to make room, which a service may not tell.
func (e *Endpoint) checkSinceDial(ctx context.Context) (evicted int64, err error) {
	for _, n := range e.primaries {
		now, err := readInfo(ctx, n.Client)
		if err != nil {
			return 0, n.wrap(err)
		}
		if now["run_id"] != n.info["run_id"] {
			return 0, n.wrap(errors.New("the server has restarted, or another has taken its place"))
		}
		before, _ := strconv.ParseInt(n.info["evicted_keys"], 10, 64)
		after, _ := strconv.ParseInt(now["evicted_keys"], 10, 64)
		evicted += max(0, after-before)
	}
	return evicted, e.checkOwners(ctx)
}

// otherDatabases returns those that hold keys too.
func (e *Endpoint) otherDatabases() (found []int) {
	for _, n := range e.primaries {
		for field := range n.info {
			number, isDatabase := strings.CutPrefix(field, "db")
			if db, err := strconv.Atoi(number); isDatabase && err == nil && db != e.db {
				found = append(found, db)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
