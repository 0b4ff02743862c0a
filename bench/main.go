//go:build linux

// Bench compares rlserver with Redis or Valkey, from outside, on one machine.
//
// The server has one core and the load another. Runs alternate between the
// servers and only medians and their ratios are reported, because a shared
// machine's speed changes from minute to minute.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rlserver/rlserver/bench/internal/results"
)

// part is the least that can be run and saved by itself.
type part struct {
	name string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{"pipelined", (*bench).pipelined},
	{"calls", (*bench).calls},
	{"mixed", (*bench).mixed},
	{"shallow", (*bench).shallow},
	{"single", (*bench).single},
	{"peers", (*bench).peers},
	{"tls", (*bench).overTLS},
	{"scripts", (*bench).scripts},
	{"libraries", (*bench).libraries},
	{"transactions", (*bench).transactions},
	{"connections", (*bench).manyConnections},
	{"latency", (*bench).latency},
	{"memory", (*bench).memory},
	{"objects", (*bench).smallObjects},
	{"large", (*bench).large},
	{"cluster", (*bench).cluster},
	{"failover", (*bench).failover},
	{"storage", (*bench).storage},
	{"ids", (*bench).ids},
	{"durable", (*bench).durableCalls},
	{"plans", (*bench).plans},
	{"export", (*bench).export},
	{"ledger", (*bench).ledger},
	{"top", (*bench).top},
	{"restart", (*bench).restart},
	{"flood", (*bench).flood},
	{"idle", (*bench).idle},
	{"leasing", (*bench).leasing},
	{"replay", (*bench).replay},
	{"formats", (*bench).formats},
	{"scale", (*bench).scale},
	{"churn", (*bench).churn},
	{"outbound", (*bench).outbound},
	{"line", (*bench).line},
	{"apps", (*bench).apps},
	{"http", (*bench).overHTTP},
	{"envoy", (*bench).envoy},
	{"cores", (*bench).cores},
}

type options struct {
	Peer         string        `help:"The redis-server or valkey-server to compare with." default:"redis-server" placeholder:"PATH"`
	Valkey       string        `help:"The Valkey for the peers part." default:"valkey-server" placeholder:"PATH"`
	Throttlecrab string        `help:"The throttlecrab for the peers part." default:"throttlecrab-server" placeholder:"PATH"`
	Nginx        string        `help:"The nginx for the http part." default:"nginx" placeholder:"PATH"`
	Server       string        `help:"The rlserver to measure. By default, it is built from this checkout." placeholder:"PATH"`
	Baseline     string        `help:"Another rlserver, which the storage, cluster, ids and plans parts measure in the same rounds." type:"existingfile" placeholder:"PATH"`
	Ratelimit    string        `help:"The envoyproxy/ratelimit to compare with. By default, it is downloaded and built." type:"existingfile" placeholder:"PATH"`
	Save         string        `help:"A file of results. Each part replaces its own figures there as soon as it ends." placeholder:"PATH"`
	Only         []string      `help:"Parts to run, from ${enum}." enum:"${parts}" placeholder:"PART"`
	Rounds       int           `help:"Runs of each workload." default:"5"`
	Duration     time.Duration `help:"Length of one run." default:"2s"`
	Rate         int           `help:"Requests a second that are offered when measuring latency." default:"20000"`
}

// Validate is called by kong after parsing.
func (o *options) Validate() error {
	if o.Rounds < 1 || o.Rate < 1 || o.Duration < 100*time.Millisecond {
		return errors.New("--rounds and --rate must be at least 1, and --duration at least 100ms")
	}
	return nil
}

func main() {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	var o options
	parsed := kong.Parse(&o, kong.Name("go run ./bench"), kong.Description("Compares rlserver with Redis or Valkey."),
		kong.Vars{"parts": strings.Join(names, ",")})
	parsed.FatalIfErrorf(run(o))
}

func run(o options) error {
	if _, err := results.Load(o.Save); err != nil { // before any time is spent
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := setUp(ctx, o)
	if err != nil {
		return err
	}
	defer b.tearDown()

	return b.runParts(ctx, parts)
}

// runParts goes on after a part has failed, and returns all the failures.
func (b *bench) runParts(ctx context.Context, parts []part) error {
	var failures []error
	for _, p := range parts {
		if len(b.Only) > 0 && !slices.Contains(b.Only, p.name) {
			continue
		}
		began := time.Now()
		if err := b.runPart(ctx, p); err != nil {
			fmt.Printf("The %s part failed: %v\n", p.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
		} else {
			fmt.Printf("The %s part took %s.\n", p.name, time.Since(began).Round(time.Second))
		}
		if ctx.Err() != nil {
			return errors.Join(append(failures, ctx.Err())...)
		}
	}
	return errors.Join(failures...)
}

// runPart gives the part a copy of b, in which it collects its tables and may lower its rounds.
func (b *bench) runPart(ctx context.Context, p part) error {
	own := *b
	if err := p.run(&own, ctx); err != nil || b.Save == "" {
		return err
	}
	return results.Save(b.Save, p.name, results.Part{
		Date: time.Now().Format(time.DateOnly), Processor: processorName(), Go: runtime.Version(), Peer: b.peer.name,
		Rounds: own.Rounds, Duration: own.Duration.String(), Rate: own.Rate, Tables: own.tables,
	})
}
