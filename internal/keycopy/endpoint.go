package keycopy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Address says how to reach one end of a copy.
type Address struct {
	// URL is redis://user:password@host:port/db, or rediss:// for TLS.
	URL string
	// Password, unless empty, replaces the URL's. TLS has the certificates for rediss://.
	Password string
	TLS      *tls.Config
}

// Endpoint is a server, or a cluster.
type Endpoint struct {
	name   string // without the login
	db     int
	client redis.UniversalClient
	// primaries hold the keys between them.
	primaries []primary
}

type primary struct {
	*redis.Client
	info map[string]string
}

var errURL = errors.New("expected a URL such as redis://host:6379, or rediss://user:password@host:6379/0, with any of / ? # % in a password percent-encoded")

// Dial connects, and finds the rest of the cluster if there is one.
func Dial(ctx context.Context, a Address) (*Endpoint, error) {
	parsed, err := url.Parse(a.URL)
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") { // whose errors would show the password
		return nil, errURL
	}
	o, err := redis.ParseURL(a.URL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errURL, err)
	}
	// A write that is sent twice could add to a list twice.
	o.Password, o.Protocol, o.MaxRetries, o.DialerRetries = cmp.Or(a.Password, o.Password), 2, -1, 1
	o.ReadTimeout, o.DisableIdentity = cmp.Or(o.ReadTimeout, time.Minute), true
	if o.TLSConfig != nil && a.TLS != nil {
		o.TLSConfig.RootCAs, o.TLSConfig.Certificates = a.TLS.RootCAs, a.TLS.Certificates
	}
	e := &Endpoint{name: o.Addr, db: o.DB}
	if err := e.connect(ctx, o); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", e.name, err), e.Close())
	}
	return e, nil
}

func (e *Endpoint) connect(ctx context.Context, o *redis.Options) error {
	single := redis.NewClient(o)
	e.client = single
	first, err := describe(ctx, single)
	if err != nil || first.info["cluster_enabled"] != "1" {
		e.primaries = []primary{first}
		return err
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{o.Addr}, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, Protocol: o.Protocol,
		MaxRetries: o.MaxRetries, ReadTimeout: o.ReadTimeout, DisableIdentity: true,
	})
	e.client = cluster
	var mu sync.Mutex
	return errors.Join(single.Close(), cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		p, err := describe(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		e.primaries = append(e.primaries, p)
		return err
	}))
}

func describe(ctx context.Context, node *redis.Client) (primary, error) {
	sections, err := node.InfoMap(ctx).Result()
	p := primary{node, map[string]string{}}
	for _, fields := range sections {
		maps.Copy(p.info, fields)
	}
	return p, err
}

// Close ends the connections.
func (e *Endpoint) Close() error { return e.client.Close() }

// overlaps reports whether both hold the same keys, under whatever names they were reached.
func (e *Endpoint) overlaps(other *Endpoint) bool {
	for _, a := range e.primaries {
		for _, b := range other.primaries {
			if e.db == other.db && (a.Options().Addr == b.Options().Addr || a.info["run_id"] != "" && a.info["run_id"] == b.info["run_id"]) {
				return true
			}
		}
	}
	return false
}

// caveats says what a source holds that no copy of its keys will show.
func (e *Endpoint) caveats() (found []string) {
	hasFieldExpiries := false
	for _, p := range e.primaries {
		for db := range 16 {
			counts, holdsKeys := p.info[fmt.Sprint("db", db)]
			if holdsKeys && db != e.db {
				found = append(found, fmt.Sprintf("Database %d also holds keys. To copy them, end both URLs with /%[1]d.", db))
			}
			hasFieldExpiries = hasFieldExpiries || db == e.db && strings.Contains(counts, "subexpiry=") && !strings.Contains(counts, "subexpiry=0")
		}
	}
	if hasFieldExpiries {
		found = append(found, "Some hashes have fields with expiries of their own, which are not copied: those fields last as long as their key.")
	}
	return found
}
