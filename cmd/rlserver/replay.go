package main

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/base/memory"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay"
	"github.com/rlserver/rlserver/internal/tools/replay/render"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// replayCommand shares only --policies and --trusted-proxies with the server, so no other flag has a variable.
type replayCommand struct {
	Log      string `arg:"" help:"The access log of a server, proxy or CDN, or JSON or CSV, gzipped or not, or - for standard input."`
	Policies string `required:"" placeholder:"FILE" help:"The policies, in YAML."`
	Policy   string `env:"-" placeholder:"NAME" help:"The one to replay, if the file has several."`

	Compare bool   `group:"Report" env:"-" help:"Also run each limit's numbers through all five algorithms."`
	Top     int    `group:"Report" env:"-" default:"10" help:"How many of the most denied subjects to name."`
	HTML    string `group:"Report" env:"-" name:"html" placeholder:"FILE" help:"Also write a page with charts."`
	JSON    bool   `group:"Report" env:"-" name:"json" help:"Print JSON, not text."`

	LogFormat  string `group:"Reading the log" env:"-" placeholder:"FORMAT" help:"For a format that is not recognised, nginx's log_format or Apache's LogFormat."`
	Time       string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"The field with the time. By default, the format's own, or the one with a usual name."`
	Subject    string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"The field with the subject, likewise."`
	Address    string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"The field with the client's address, which stands in for an empty subject."`
	Method     string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"The field with the HTTP method."`
	Path       string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"The field with the path, the URL or the whole request line."`
	Cost       string `group:"Reading the log" env:"-" placeholder:"FIELD" help:"A field with the cost. By default, the policy prices the method and path."`
	TimeFormat string `group:"Reading the log" env:"-" default:"" enum:",dmy,mdy,s,ms,us,ns" placeholder:"FORMAT" help:"For dates such as 01/02/2024, dmy or mdy. For numbers, s, ms, us or ns."`
	Zone       string `group:"Reading the log" env:"-" placeholder:"ZONE" help:"The zone of times that name none, such as Europe/Berlin. By default, UTC."`
	MaxMemory  string `group:"Reading the log" env:"-" name:"maxmemory" placeholder:"SIZE" help:"Bound on what is kept about subjects, or 0 for none. By default, a quarter of the memory."`

	TrustedProxies []string `group:"Reading the log" placeholder:"CIDR" help:"Addresses or networks of your balancers and CDN, separated by commas, or none."`

	Unit map[string]string `group:"Units and plans" env:"-" mapsep:"none" placeholder:"NAME=FIELD" help:"The field with the amount of one of the policy's units. Repeat it for each."`
	Per  map[string]string `group:"Units and plans" env:"-" mapsep:"none" placeholder:"NAME=FIELD" help:"The field with one of the policy's per values. Repeat it for each."`
	Plan string            `group:"Units and plans" env:"-" placeholder:"FIELD" help:"The field with the request's plan."`
}

// Run prints the report, and writes the page if one was asked for.
func (c *replayCommand) Run() error {
	options, err := c.options()
	if err != nil {
		return err
	}
	p, err := c.loadPolicy()
	if err != nil {
		return err
	}
	report, err := c.replay(p, options)
	if err != nil {
		return err
	}
	write := render.Text
	if c.JSON {
		write = render.JSON
	}
	if err := write(os.Stdout, report); err != nil || c.HTML == "" {
		return err
	}
	var page bytes.Buffer
	if err := render.HTML(&page, report); err != nil {
		return err
	}
	return os.WriteFile(c.HTML, page.Bytes(), 0o644)
}

func (c *replayCommand) options() (o replay.Options, err error) {
	o = replay.Options{
		Log: requestlog.Options{
			LogFormat: c.LogFormat, TimeFormat: c.TimeFormat,
			Time: c.Time, Subject: c.Subject, Address: c.Address, Method: c.Method, Path: c.Path, Cost: c.Cost,
			Units: c.Unit, Pers: c.Per, Plan: c.Plan,
		},
		Compare: c.Compare, Top: c.Top, MaxMemory: memory.Available() / 4,
	}
	switch {
	case c.Top < 0:
		return o, fmt.Errorf("--top must be 0 or more, not %d", c.Top)
	case strings.HasPrefix(c.HTML, "-"):
		return o, fmt.Errorf("--html needs the name of a file, not %q", c.HTML)
	case isSameFile(c.HTML, c.Log) || isSameFile(c.HTML, c.Policies):
		return o, fmt.Errorf("--html would overwrite %s, which is to be read", c.HTML)
	}
	o.Log.TrustedProxies, err = c.trustedProxies()
	if err != nil {
		return o, err
	}
	if c.Zone != "" {
		o.Log.Zone, err = time.LoadLocation(c.Zone)
		if err != nil {
			return o, fmt.Errorf("--zone takes an IANA name such as Europe/Berlin, not %q", c.Zone)
		}
	}
	if c.MaxMemory != "" {
		o.MaxMemory, err = memory.ParseSize(c.MaxMemory)
		if err != nil {
			return o, fmt.Errorf("--maxmemory %q: %w", c.MaxMemory, err)
		}
	}
	return o, nil
}

// trustedProxies returns nil if the flag is not given, and an empty list if it says that there are none.
func (c *replayCommand) trustedProxies() ([]netip.Prefix, error) {
	if slices.Equal(c.TrustedProxies, []string{"none"}) {
		return []netip.Prefix{}, nil
	}
	return parseTrustedProxies(c.TrustedProxies)
}

func (c *replayCommand) loadPolicy() (*policy.Policy, error) {
	set, err := policy.Load(c.Policies)
	if err != nil {
		return nil, err
	}
	all := set.All()
	var names []string
	for _, p := range all {
		if p.Name == c.Policy || c.Policy == "" && len(all) == 1 {
			return p, nil
		}
		names = append(names, p.Name)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no policies", c.Policies)
	}
	return nil, fmt.Errorf("--policy must name one of those in %s: %s", c.Policies, strings.Join(names, ", "))
}

func (c *replayCommand) replay(p *policy.Policy, options replay.Options) (report *replay.Report, err error) {
	file := os.Stdin
	if c.Log != "-" {
		file, err = os.Open(c.Log)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	log, clearBar := render.WithProgress(file, os.Stderr)
	defer clearBar()
	return replay.Run(log, p, options)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
