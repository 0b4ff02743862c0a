package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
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
	To               string   `arg:"" help:"The destination, likewise."`
	Match            []string `env:"-" default:"*" sep:"none" placeholder:"PATTERN" help:"Copy only the keys that match, such as 'limits:*'. It can be repeated."`
	DryRun           bool     `env:"-" help:"Read the keys and say what would be copied, but write nothing."`
	Replace          bool     `env:"-" help:"Also replace keys and libraries that no earlier copy wrote, or that have changed or been deleted since."`
	SkipFunctions    bool     `env:"-" help:"Copy no libraries of functions."`
	FromPasswordFile string   `group:"Connecting" env:"-" placeholder:"FILE" help:"A file that holds the source's password, which keeps it out of ps."`
	ToPasswordFile   string   `group:"Connecting" env:"-" placeholder:"FILE" help:"The same for the destination."`
	clientCertificates
}

// Run fails unless the destination ends up with all that the source has.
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
	job := keycopy.Job{
		From: from, To: to, Patterns: c.Match, IsDryRun: c.DryRun, Replaces: c.Replace, SkipsLibraries: c.SkipFunctions,
		Progress: func(keys int64) { meter.show(keys, -1) },
	}
	if cache, err := os.UserCacheDir(); err == nil { // or else the report says so
		job.HistoryDir = filepath.Join(cache, "rlserver", "copies")
	}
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
		return errors.New("the destination is too small: raise its maxmemory, and copy again with --replace")
	case len(report.Keys.Failures) > 0:
		return errors.New("some keys cannot be copied")
	case len(report.Libraries.Failures) > 0:
		return errors.New("some libraries cannot be copied: add --skip-functions if the limiter needs none")
	case report.Keys.Kept.Count+report.Libraries.Kept.Count > 0:
		return errors.New("what was kept differs from the source: add --replace if the source's should win")
	case report.Keys.Deleted.Count+report.Libraries.Deleted.Count > 0:
		return errors.New("what was deleted stays so: if the destination was flushed or restarted empty, " +
			"and your service does not use it yet, add --replace")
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
	libraries := func(n int64) string { return english.Plural(int(n), "library", "") + " of functions" }
	var total int64
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(r.Keys.Copied)) {
		count := r.Keys.Copied[kind]
		total += count
		kinds = append(kinds, english.Plural(int(count), strings.Replace(kind, "zset", "sorted set", 1), ""))
	}
	did := c.verb("Copied ", "Would copy ")
	lines := []string{strings.TrimSuffix(did+keys(total)+": "+strings.Join(kinds, ", "), ": ") + "."}
	lines = append(lines, c.describeUncopied(&r.Keys, keys)...)
	if count := r.Libraries.Copied["library"]; count > 0 {
		lines = append(lines, did+libraries(count)+".")
	}
	lines = append(lines, c.describeUncopied(&r.Libraries, libraries)...)
	if r.UnlistedLibraries != nil {
		reason := usertext.Escape([]byte(r.UnlistedLibraries.Error()))
		lines = append(lines, "The source did not say whether it has functions: "+reason)
	}
	if r.Evicted > 0 {
		lines = append(lines, "The destination evicted "+keys(r.Evicted)+" meanwhile, to make room.")
	}
	if r.UnsavedHistory != nil {
		lines = append(lines, "A later copy will not know which keys this one wrote: "+r.UnsavedHistory.Error())
	}
	for _, db := range r.OtherDatabases {
		lines = append(lines, fmt.Sprintf("Database %d also holds keys. To copy them, end the source's URL with /%[1]d.", db))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (c *copyCommand) describeUncopied(t *keycopy.Tally, count func(int64) string) (lines []string) {
	sample := func(s keycopy.Sample) string {
		var examples []string
		for _, name := range s.Examples {
			examples = append(examples, usertext.Quote([]byte(name)))
		}
		return count(s.Count) + ", such as " + strings.Join(examples, ", ")
	}
	if t.Same > 0 {
		lines = append(lines, "Passed over "+count(t.Same)+" that the destination has already.")
	}
	if t.Gone > 0 {
		lines = append(lines, "Passed over "+count(t.Gone)+" that expired meanwhile.")
	}
	if t.Kept.Count > 0 {
		lines = append(lines, c.verb("Kept ", "Would keep ")+sample(t.Kept)+": the destination has its own.")
	}
	if t.Deleted.Count > 0 {
		const cause = ": copied earlier, and since deleted at the destination."
		lines = append(lines, c.verb("Left out ", "Would leave out ")+sample(t.Deleted)+cause)
	}
	if t.Unconfirmed > 0 {
		lines = append(lines, "Sent "+count(t.Unconfirmed)+" that the destination did not confirm, and may have.")
	}
	for _, f := range t.Failures {
		reason := usertext.Escape([]byte(f.Reason))
		lines = append(lines, c.verb("Could not copy ", "Would not copy ")+sample(f.Sample)+": "+reason)
	}
	return lines
}

func (c *copyCommand) verb(done, inDryRun string) string {
	if c.DryRun {
		return inDryRun
	}
	return done
}
