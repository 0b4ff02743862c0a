//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/internal/base/periodic"
)

//go:embed bottleneck.cjs
var bottleneckScript string

// outboundPolicy has windows a hundredth longer than the provider's, as the guide says to.
const outboundPolicy = `provider:
  limits: {requests: log 60 2020ms, tokens: {rule: log 40000 2020ms, unit: tokens}, streams: concurrent 5 1m}`

const outboundWorkers = 20

var outboundColumns = []column{{"% of tokens used", "%.1f"}, {"% of calls with 429", "%.2f"}, {"limiter calls per job", "%.1f"}, {"% between shares", "%.1f"}}

// outbound is one run of workers against the provider.
type outbound struct {
	*provider
	server  *process
	limiter *client.Client
}

var account = client.Policy("provider").For("account")

// doJob waits for a job's turn, calls the provider, and settles.
type doJob func(o outbound, ctx context.Context, j job, worker int) error

func (b *bench) outbound(ctx context.Context) error {
	ours, err := b.withPolicies("provider", outboundPolicy)
	if err != nil {
		return err
	}
	onOurs := func(name string, do doJob, workers int, hasOtherTeam bool) workload {
		return b.againstProvider(name, ours, "total_commands_processed", func(ctx context.Context, o outbound) error {
			return o.work(ctx, do, workers, hasOtherTeam)
		})
	}
	const blocked, notified, reporting, shares = 0, 1, 2, 3
	workloads := []workload{
		onOurs("BLOCK", outbound.block, outboundWorkers, false),
		onOurs("NOTIFY", outbound.queue, outboundWorkers, false),
		onOurs("NOTIFY and RL.REPORT, beside another team", outbound.queueAndReport, outboundWorkers, true),
		onOurs("Two shares, with 4 and 40 workers", outbound.queueInShares, 44, false),
		onOurs("Polling", outbound.poll, outboundWorkers, false),
		b.againstProvider("bottleneck", b.peer, "cmdstat_evalsha", runBottleneck),
	}
	r, err := b.table(ctx, "Calling a provider", workloads, nil, outboundColumns)
	if err != nil {
		return err
	}
	const used, refused, calls, unfairness = 0, 1, 2, 3
	atLeast("% used", min(r[blocked][used], r[notified][used]), 97)
	atMost("% with 429", max(r[blocked][refused], r[notified][refused]), 0)
	atLeast("% used, beside another team", r[reporting][used], 93)
	atMost("% with 429, beside another team", r[reporting][refused], 1)
	atMost("calls per job, BLOCK", r[blocked][calls], 2.05)
	atMost("calls per job, NOTIFY", r[notified][calls], 3.05)
	atMost("% between shares", r[shares][unfairness], 5)
	return nil
}

// againstProvider takes the field of INFO that counts the limiter's calls.
func (b *bench) againstProvider(name string, p program, counter string, work func(context.Context, outbound) error) workload {
	return workload{name: name, program: p, run: func(ctx context.Context) ([]float64, error) {
		s, err := b.start(ctx, p)
		if err != nil {
			return nil, err
		}
		defer s.stop()
		o := outbound{provider: newProvider(10 * b.Duration), server: s}
		defer o.Close()
		if err := work(ctx, o); err != nil {
			return nil, err
		}
		info, err := redis.String(s.control.Do("INFO", "all"))
		calls, fieldErr := field(strings.ReplaceAll(info, "calls=", ""), counter)
		few, many := o.tokensOf("few"), o.tokensOf("many")
		return []float64{
			100 * o.tokensOf("") / providerTokens / (float64(o.length) / float64(providerWindow)),
			100 * float64(o.refusals) / float64(o.calls), calls / float64(o.calls), 100 * math.Abs(few-many) / max(1, few, many),
		}, errors.Join(err, fieldErr)
	}}
}

func (o outbound) work(ctx context.Context, do doJob, workers int, hasOtherTeam bool) (err error) {
	o.limiter, err = client.Connect(ctx, client.Options{Addr: fmt.Sprint("127.0.0.1:", o.server.port), OnOutage: client.FailClosed(), Timeout: time.Second})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	var all, others sync.WaitGroup
	errs := make([]error, workers)
	for i := range workers {
		all.Go(func() {
			for j, ok := o.nextJob(); ok && errs[i] == nil; j, ok = o.nextJob() {
				errs[i] = do(o, ctx, j, i)
			}
		})
	}
	if hasOtherTeam {
		others.Go(func() { o.takeAFifth(running) })
	}
	all.Wait()
	stop()
	others.Wait()
	return errors.Join(append(errs, o.limiter.Close())...)
}

// takeAFifth calls at random times, and asks no limiter.
func (o outbound) takeAFifth(ctx context.Context) {
	const gap = providerWindow * 5 * meanTokens / providerTokens
	var calls sync.WaitGroup
	for random := rand.New(rand.NewPCG(2, 2)); periodic.Sleep(ctx, gap/2+time.Duration(random.Int64N(int64(gap)))); {
		calls.Go(func() { _, _, _ = o.call(ctx, job{Tokens: meanTokens}, otherTeam) })
	}
	calls.Wait()
}

func (o outbound) block(ctx context.Context, j job, _ int) error {
	conn, err := o.server.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	const check = "RL.CHECK account provider UNIT tokens "
	id := strconv.FormatUint(rand.Uint64(), 36)
	if _, err := call(conn, fmt.Sprint(check, j.Estimate, " QUEUE 1h BLOCK ID ", id)); err != nil {
		return err
	}
	used, _, callErr := o.call(ctx, j, "")
	_, err = call(conn, fmt.Sprint(check, used, " SETTLE ", id))
	return errors.Join(callErr, err)
}

func (o outbound) callAndSettle(ctx context.Context, hold *client.Hold, j job, share string) error {
	used, _, callErr := o.call(ctx, j, share)
	_, err := hold.SettleUnits(ctx, map[string]float64{"tokens": float64(used)})
	return errors.Join(callErr, err)
}

func (o outbound) queue(ctx context.Context, j job, _ int) error { return o.queueAs(ctx, j, "all") }

func (o outbound) queueInShares(ctx context.Context, j job, worker int) error {
	if worker < 4 {
		return o.queueAs(ctx, j, "few")
	}
	return o.queueAs(ctx, j, "many")
}

func (o outbound) queueAs(ctx context.Context, j job, share string) error {
	hold, err := o.limiter.Queue(ctx, account.Unit("tokens", float64(j.Estimate)).Share(share, 1))
	if err != nil {
		return err
	}
	return o.callAndSettle(ctx, hold, j, share)
}

// queueAndReport leaves room for what the other team takes between two reports, as the guide says to.
func (o outbound) queueAndReport(ctx context.Context, j job, _ int) error {
	const margin = providerTokens / 12
	hold, err := o.limiter.Queue(ctx, account.Unit("tokens", float64(j.Estimate)))
	if err != nil {
		return err
	}
	used, header, err := o.call(ctx, j, "")
	if err != nil {
		return err
	}
	reportErr := o.limiter.Report(ctx, account, client.Report{
		Pause: time.Duration(header("Retry-After-Ms")) * time.Millisecond,
		Left:  map[string]float64{"requests": float64(header("Remaining-Requests")), "tokens": float64(header("Remaining-Tokens") - margin)},
	})
	_, err = hold.SettleUnits(ctx, map[string]float64{"tokens": float64(used)})
	return errors.Join(reportErr, err)
}

// poll asks again after the wait, or soon if that is a lease's, which a settle cuts short.
func (o outbound) poll(ctx context.Context, j job, _ int) error {
	for {
		hold, err := o.limiter.Hold(ctx, account.Unit("tokens", float64(j.Estimate)))
		switch {
		case err != nil:
			return err
		case hold.Allowed:
			return o.callAndSettle(ctx, hold, j, "")
		case hold.Wait > providerWindow:
			hold.Wait = 10 * time.Millisecond
		}
		time.Sleep(hold.Wait)
	}
}

func runBottleneck(ctx context.Context, o outbound) error {
	tools, err := interopTools()
	if err != nil {
		return err
	}
	node := exec.CommandContext(ctx, tools+"/conda/bin/node", "-", o.URL, strconv.Itoa(o.server.port), strconv.FormatInt(providerWindow.Milliseconds(), 10))
	node.Stdin, node.Stderr, node.Env = strings.NewReader(bottleneckScript), os.Stderr, []string{"NODE_PATH=" + tools + "/node_modules"}
	return node.Run()
}
