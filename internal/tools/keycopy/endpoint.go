package keycopy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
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
	if _, hasPassword := parsed.User.Password(); !hasPassword && a.Password == "" { // as redis-cli reads it
		o.Username, o.Password = "", o.Username
	}
	// A write that is sent twice could add to a list twice.
	o.Password, o.Protocol, o.MaxRetries, o.DialerRetries = cmp.Or(a.Password, o.Password), 2, -1, 1
	o.ReadTimeout, o.DisableIdentity = cmp.Or(o.ReadTimeout, time.Minute), true
	if o.TLSConfig != nil && a.TLS != nil {
		o.TLSConfig.RootCAs, o.TLSConfig.Certificates = a.TLS.RootCAs, a.TLS.Certificates
	}
	e := &Endpoint{name: o.Addr, db: o.DB}
	if err := e.connect(ctx, o); err != nil {
		if o.TLSConfig != nil && errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: it may be unreachable, or not speak TLS, which rediss:// asks for", err)
		}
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
	slots, err := single.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis before 7 has no CLUSTER SHARDS
	if err := errors.Join(err, single.Close()); err != nil {
		return err
	}
	return e.findOwners(ctx, cluster, slots)
}

// findOwners must reach each node that owns slots. Any other may be down.
func (e *Endpoint) findOwners(ctx context.Context, cluster *redis.ClusterClient, slots []redis.ClusterSlot) error {
	unreached := map[string]string{}
	for _, slot := range slots {
		unreached[slot.Nodes[0].ID] = slot.Nodes[0].Addr
	}
	var mu sync.Mutex
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		id, err := node.ClusterMyID(ctx).Result()
		if err != nil {
			return err
		}
		p, err := describe(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		if _, isOwner := unreached[id]; isOwner && err == nil {
			e.primaries = append(e.primaries, p)
			delete(unreached, id)
		}
		return err
	})
	if len(unreached) == 0 && len(slots) > 0 {
		return nil
	}
	return errors.Join(fmt.Errorf("not all of the cluster's slots are served: no answer from %v", slices.Sorted(maps.Values(unreached))), err)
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

// evictionsSinceDial counts the keys that were dropped to make room.
func (e *Endpoint) evictionsSinceDial(ctx context.Context) (keys int64, err error) {
	for _, then := range e.primaries {
		now, err := describe(ctx, then.Client)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", e.name, err)
		}
		keys += max(0, now.evictions()-then.evictions())
	}
	return keys, nil
}

// evictions is 0 for a service that does not say.
func (p primary) evictions() int64 {
	n, _ := strconv.ParseInt(p.info["evicted_keys"], 10, 64)
	return n
}

// otherDatabases returns those that hold keys too.
func (e *Endpoint) otherDatabases() (found []int) {
	for db := range 16 {
		if db != e.db && slices.ContainsFunc(e.primaries, func(p primary) bool { return p.info[fmt.Sprint("db", db)] != "" }) {
			found = append(found, db)
		}
	}
	return found
}

func (e *Endpoint) hasFieldExpiries() bool {
	return slices.ContainsFunc(e.primaries, func(p primary) bool {
		counts := p.info[fmt.Sprint("db", e.db)]
		return strings.Contains(counts, "subexpiry=") && !strings.Contains(counts, "subexpiry=0")
	})
}
