// Package envoy is the front end for Envoy's rate-limit service, over gRPC and as JSON.
//
// With the files of envoyproxy/ratelimit it gives that service's answers. A descriptor may
// also name a policy.
package envoy

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// pollInterval is how often the files and the server's readiness are looked at.
const pollInterval = 250 * time.Millisecond

// Options are the service's settings.
type Options struct {
	// Dir has the rules, unless XDS is set.
	Dir           string
	XDS           *XDS
	MergesDomains bool

	// Listeners are for gRPC. Serve closes them.
	Listeners []net.Listener
	// TLS is nil for none.
	TLS *tls.Config
	// ClientName, unless empty, is one that a client's certificate must be for.
	ClientName string
	// MaxConnectionAge, unless 0, is about when a client is asked to connect again, and so to pick a node again.
	MaxConnectionAge time.Duration
	// NeedsNoLogin lets gRPC's callers in even if the server has passwords.
	NeedsNoLogin bool

	// IsShadow makes every answer's overall code OK.
	IsShadow bool
	// IsAllQuota puts every rate_limit in quota mode.
	IsAllQuota bool
	// Calendars replace the windows of their units, which are otherwise aligned to the epoch.
	Calendars []algorithms.Calendar
	// NearShare, unless 0, replaces usualNearShare.
	NearShare float32
	// SparesOthers charges only those of a request's limits that it exceeds, if it exceeds any.
	SparesOthers bool
	// Headers, unless nil, name the three that Envoy is to add to its response: limit, remaining and reset.
	// RequestHeaders name those for the request that it passes on.
	Headers, RequestHeaders         *[3]string
	SendsUnitHeaders, SendsMetadata bool
}

// Service implements frontend.FrontEnd.
type Service struct {
	options Options
	host    frontend.Host
	rules   atomic.Pointer[rules.Set]
	files   files
	stats   *stats
	warn    periodic.Warn
	calls   sync.Pool
}

// New returns a service that has read no file yet.
func New(options Options) *Service {
	options.NearShare = cmp.Or(options.NearShare, usualNearShare)
	s := &Service{options: options, stats: newStats()}
	s.files.watcher = newRulesWatcher(options.Dir)
	s.calls.New = func() any { return newCall(s) }
	return s
}

// Attach implements frontend.FrontEnd.
func (s *Service) Attach(host frontend.Host) { s.host, s.warn = host, periodic.Warnings(host.Logger) }

// Routes implements frontend.FrontEnd.
func (s *Service) Routes() []frontend.Route {
	return []frontend.Route{
		{Pattern: "/json", Needs: access.Check, Handle: s.serveJSON, MaxBodySize: maxRequestSize},
		{Pattern: http.MethodGet + " /healthcheck", Handle: s.serveHealth},
	}
}

// Serve implements frontend.FrontEnd. It also reloads the files when they change.
func (s *Service) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	if s.options.XDS != nil {
		background.Go(func() { s.followXDS(ctx) })
	} else {
		background.Go(func() { periodic.Every(ctx, pollInterval, s.pollFiles) })
	}
	return s.serveGRPC(ctx)
}
