package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

type envoyFlags struct {
	GRPC              string   `name:"grpc" placeholder:"PORT" help:"Serve Envoy's rate-limit service on this port of the --bind addresses, or on HOST:PORT."`
	GRPCNoLogin       bool     `name:"grpc-no-login" help:"Let that port's callers in without a password, for a gateway that cannot send one."`
	EnvoyConfig       string   `placeholder:"DIR" help:"Rules in the YAML of envoyproxy/ratelimit. They are reloaded when they change."`
	EnvoyMergeDomains bool     `help:"Let several files have the same domain."`
	EnvoyShadow       bool     `help:"Count everything as usual, and tell Envoy to let every request pass."`
	EnvoySpareOthers  bool     `help:"When a descriptor is over its limit, charge none of the request's others."`
	EnvoyHeaders      bool     `help:"Have Envoy add the limit, what remains and the reset to its responses."`
	EnvoyHeaderNames  []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"LIMIT,REMAINING,RESET" help:"The names of those three headers, if not RateLimit-Limit, RateLimit-Remaining and RateLimit-Reset."`
	EnvoyMetadata     bool     `help:"Answer with dynamic metadata: the request, and the metadata of the rules that it passed."`
}

func (f *flags) validateEnvoy() error {
	isBadName := func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }
	switch _, _, err := f.grpcAddresses(); {
	case f.GRPC != "" && err != nil:
		return fmt.Errorf("--grpc takes a port such as 8081, or an address such as 10.0.0.5:8081, not %q", f.GRPC)
	case f.EnvoyConfig != "" && f.GRPC == "" && f.HTTP == "":
		return errors.New("--envoy-config needs --grpc, or --http for /json")
	case f.EnvoyConfig == "" && f.GRPC != "":
		return errors.New("--grpc needs --envoy-config, the directory of the rules")
	case len(f.EnvoyHeaderNames) != 3 || slices.ContainsFunc(f.EnvoyHeaderNames, isBadName):
		return errors.New("--envoy-header-names takes the names of three headers, separated by commas")
	}
	return nil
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
	if f.EnvoyConfig == "" {
		return nil, nil
	}
	options := envoy.Options{
		Dir: f.EnvoyConfig, MergesDomains: f.EnvoyMergeDomains, NeedsNoLogin: f.GRPCNoLogin,
		IsShadow: f.EnvoyShadow, SparesOthers: f.EnvoySpareOthers, SendsMetadata: f.EnvoyMetadata,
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
