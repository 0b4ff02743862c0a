package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

type envoyFlags struct {
	GRPC                 string        `name:"grpc" placeholder:"PORT" help:"Serve Envoy's rate-limit service on this port of the --bind addresses, or on HOST:PORT."`
	GRPCNoLogin          bool          `name:"grpc-no-login" help:"Let that port's callers in without a password, for a gateway that cannot send one."`
	GRPCClientName       string        `name:"grpc-client-name" placeholder:"NAME" help:"A DNS name or a URI that the certificates of that port's clients must have."`
	GRPCMaxConnectionAge time.Duration `name:"grpc-max-connection-age" default:"24h" help:"After about this long, a client is asked to connect again. 0 is never."`
	EnvoyConfig          string        `placeholder:"DIR" help:"Rules in the YAML of envoyproxy/ratelimit. They are reloaded when they change."`
	xdsFlags
	EnvoyMergeDomains       bool     `help:"Let several files have the same domain."`
	EnvoyShadow             bool     `help:"Count everything as usual, and tell Envoy to let every request pass."`
	EnvoyQuotaMode          bool     `help:"Put every rate_limit in quota_mode."`
	EnvoyCalendar           []string `placeholder:"WINDOW" help:"Calendar windows for the units that they name, such as month, week:mon or year:04-01, separated by commas."`
	EnvoyNearLimitRatio     float32  `default:"0.8" help:"The share of a limit above which the metrics count hits as near it."`
	EnvoySpareOthers        bool     `help:"When a descriptor is over its limit, charge none of the request's others."`
	EnvoyHeaders            bool     `help:"Have Envoy add the limit, what remains and the reset to its responses."`
	EnvoyHeaderNames        []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"LIMIT,REMAINING,RESET" help:"The names of those three headers, if not RateLimit-Limit, RateLimit-Remaining and RateLimit-Reset."`
	EnvoyUnitHeaders        bool     `help:"Have Envoy add the limit and what remains for each unit, as in RateLimit-Remaining-Minutes."`
	EnvoyRequestHeaders     bool     `help:"Have Envoy add the three headers to the request that it passes on."`
	EnvoyRequestHeaderNames []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"LIMIT,REMAINING,RESET" help:"Their names there."`
	EnvoyMetadata           bool     `help:"Answer with dynamic metadata: the request, and the metadata of the rules that it passed."`
}

func (f *flags) validateEnvoy() error {
	isBadName := func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }
	switch _, _, err := f.grpcAddresses(); {
	case f.GRPC != "" && err != nil:
		return fmt.Errorf("--grpc takes a port such as 8081, or an address such as 10.0.0.5:8081, not %q", f.GRPC)
	case f.EnvoyConfig != "" && f.EnvoyXDS != "":
		return errors.New("the rules come from --envoy-config or from --envoy-xds, not both")
	case f.hasEnvoyRules() && f.GRPC == "" && f.HTTP == "":
		return errors.New("--envoy-config and --envoy-xds need --grpc, or --http for /json")
	case !f.hasEnvoyRules() && f.GRPC != "":
		return errors.New("--grpc needs --envoy-config, the directory of the rules, or --envoy-xds")
	case f.GRPCClientName != "" && f.TLSCACertFile == "":
		return errors.New("--grpc-client-name needs --tls-ca-cert-file")
	case f.GRPCMaxConnectionAge != 0 && f.GRPCMaxConnectionAge < time.Second:
		return errors.New("--grpc-max-connection-age must be at least 1s, or 0")
	case !(f.EnvoyNearLimitRatio > 0 && f.EnvoyNearLimitRatio <= 1):
		return errors.New("--envoy-near-limit-ratio must be above 0, and at most 1")
	case len(f.EnvoyRequestHeaderNames) != 3 || slices.ContainsFunc(f.EnvoyRequestHeaderNames, isBadName):
		return errors.New("--envoy-request-header-names takes the names of three headers, separated by commas")
	case len(f.EnvoyHeaderNames) != 3 || slices.ContainsFunc(f.EnvoyHeaderNames, isBadName):
		return errors.New("--envoy-header-names takes the names of three headers, separated by commas")
	}
	_, err := f.envoyCalendars()
	return cmp.Or(err, f.validateXDS())
}

func (f *flags) hasEnvoyRules() bool { return f.EnvoyConfig != "" || f.EnvoyXDS != "" }

func (f *flags) envoyCalendars() (calendars []algorithms.Calendar, err error) {
	for _, text := range f.EnvoyCalendar {
		calendar, err := algorithms.ParseCycle(text)
		if err != nil {
			return nil, fmt.Errorf("invalid --envoy-calendar %q: %w", text, err)
		}
		if slices.ContainsFunc(calendars, func(c algorithms.Calendar) bool { return c.Period == calendar.Period }) {
			return nil, fmt.Errorf("--envoy-calendar names the unit of %q twice", text)
		}
		calendars = append(calendars, calendar)
	}
	return calendars, nil
}

func (f *flags) grpcAddresses() (hosts []string, port int, err error) {
	hosts, portText := f.hosts(), f.GRPC
	if host, given, err := net.SplitHostPort(f.GRPC); err == nil {
		hosts, portText = []string{host}, given
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return hosts, int(number), err
}

// openEnvoy returns nil if the flags do not ask for the service.
func (f *flags) openEnvoy(ctx context.Context, certificates *access.Certificates) (_ frontend.FrontEnd, err error) {
	if !f.hasEnvoyRules() {
		return nil, nil
	}
	options := envoy.Options{
		Dir: f.EnvoyConfig, MergesDomains: f.EnvoyMergeDomains, NeedsNoLogin: f.GRPCNoLogin,
		IsShadow: f.EnvoyShadow, SparesOthers: f.EnvoySpareOthers, SendsMetadata: f.EnvoyMetadata, SendsUnitHeaders: f.EnvoyUnitHeaders,
		IsAllQuota: f.EnvoyQuotaMode, NearShare: f.EnvoyNearLimitRatio, ClientName: f.GRPCClientName, MaxConnectionAge: f.GRPCMaxConnectionAge,
	}
	options.Calendars, _ = f.envoyCalendars()
	options.XDS, err = f.xds()
	if err != nil {
		return nil, err
	}
	if f.EnvoyRequestHeaders {
		options.RequestHeaders = (*[3]string)(f.EnvoyRequestHeaderNames)
	}
	if f.EnvoyHeaders {
		options.Headers = (*[3]string)(f.EnvoyHeaderNames)
	}
	if certificates != nil {
		options.TLS = certificates.ServerConfig()
	}
	if f.GRPC != "" {
		hosts, port, _ := f.grpcAddresses()
		options.Listeners, err = listen(ctx, "--grpc", hosts, port)
	}
	return envoy.New(options), err
}

// envoyCheck is the flags of "rlserver check" for Envoy's rules.
type envoyCheck struct {
	Policies          string `placeholder:"FILE" help:"The policies that Envoy's rules name, to check that they fit."`
	EnvoyMergeDomains bool   `help:"Let several of Envoy's files have the same domain."`
}

// checkEnvoy prints the rules, or their first mistake.
func (c *envoyCheck) checkEnvoy(path string) error {
	files, err := rules.Read(path)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return fmt.Errorf("%s has no files", path)
	}
	set, err := rules.Parse(files, c.EnvoyMergeDomains)
	if err != nil {
		return err
	}
	if c.Policies != "" {
		policies, err := policy.Load(c.Policies)
		if err == nil {
			err = set.Fit(policies)
		}
		if err != nil {
			return err
		}
	}
	for _, rule := range set.Rules {
		fmt.Println(usertext.EscapeAll(rule.String()))
	}
	for _, warning := range set.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	fmt.Println("Envoy's rules are valid.")
	return nil
}
