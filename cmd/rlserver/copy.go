package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/redis/go-redis/v9/logging"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/tools/keycopy"
)

type copyCommand struct {
	From             string   `arg:"" help:"The source, as redis://user:password@host:port/db, or rediss:// for TLS. Any node stands for its cluster."`
	To               string   `arg:"" help:"The destination, likewise. A key that is copied replaces any of its name there."`
	Match            []string `env:"-" default:"*" sep:"none" placeholder:"PATTERN" help:"Copy only the keys that match, such as 'limits:*'. It can be repeated."`
	DryRun           bool     `env:"-" help:"Read the keys and say what would be copied, but write nothing."`
	FromPasswordFile string   `group:"Connecting" env:"-" placeholder:"FILE" help:"A file that holds the source's password, which keeps it out of ps."`
	ToPasswordFile   string   `group:"Connecting" env:"-" placeholder:"FILE" help:"The same for the destination."`
	clientCertificates
}

// Run fails if any key could not be copied.
func (c *copyCommand) Run() error {
	logging.Disable() // its errors come back to us too
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	from, err := c.dial(ctx, c.From, c.FromPasswordFile)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	defer func() { _ = from.Close() }()
	to, err := c.dial(ctx, c.To, c.ToPasswordFile)
	if err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	defer func() { _ = to.Close() }()

	meter := newMeter("Keys so far", os.Stderr)
	meter.countsItems = true
	job := keycopy.Job{From: from, To: to, Patterns: c.Match, IsDryRun: c.DryRun, Progress: func(keys int64) { meter.show(keys, -1) }}
	report, err := job.Run(ctx)
	meter.clear()
	if report == nil {
		return err
	}
	fmt.Print(c.describe(report))
	switch {
	case err != nil:
		return fmt.Errorf("stopped early, and is safe to run again: %w", cmp.Or(context.Cause(ctx), err))
	case report.Evicted > 0:
		return errors.New("the destination is too small: raise its maxmemory, and copy again")
	case len(report.Failures) > 0:
		return errors.New("some keys cannot be copied")
	}
	return nil
}

func (c *copyCommand) dial(ctx context.Context, url, passwordFile string) (_ *keycopy.Endpoint, err error) {
	a := keycopy.Address{URL: url}
	a.TLS, err = c.tlsConfig()
	if err == nil && passwordFile != "" {
		a.Password, err = access.ReadSecret(passwordFile)
	}
	if err != nil {
		return nil, err
	}
	return keycopy.Dial(ctx, a)
}

func (c *copyCommand) describe(r *keycopy.Report) string {
	keys := func(n int64) string { return english.Plural(int(n), "key", "") }
	did, didNot := "Copied", "Could not copy"
	if c.DryRun {
		did, didNot = "Would copy", "Would not copy"
	}
	var total int64
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(r.Copied)) {
		total, kinds = total+r.Copied[kind], append(kinds, english.Plural(int(r.Copied[kind]), strings.Replace(kind, "zset", "sorted set", 1), ""))
	}
	lines := []string{strings.TrimSuffix(did+" "+keys(total)+": "+strings.Join(kinds, ", "), ": ") + "."}
	if r.Gone > 0 {
		lines = append(lines, "Passed over "+keys(r.Gone)+" that expired meanwhile.")
	}
	for _, f := range r.Failures {
		var examples []string
		for _, name := range f.Examples {
			examples = append(examples, usertext.Quote([]byte(name)))
		}
		lines = append(lines, fmt.Sprintf("%s %s, such as %s: %s", didNot, keys(f.Keys), strings.Join(examples, ", "), usertext.Escape([]byte(f.Reason))))
	}
	if r.Evicted > 0 {
		lines = append(lines, "The destination evicted "+keys(r.Evicted)+" meanwhile, to make room.")
	}
	if r.MayLoseFieldExpiries {
		lines = append(lines, "Some of the source's hashes have fields with expiries of their own. In a copy, those fields last as long as their key.")
	}
	for _, db := range r.OtherDatabases {
		lines = append(lines, fmt.Sprintf("Database %d also holds keys. To copy them, end the source's URL with /%[1]d.", db))
	}
	return strings.Join(lines, "\n") + "\n"
}
