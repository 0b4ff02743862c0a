//go:build interop

package interop

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

const sdks = "../../../sdk/"

// step is a line for a client's driver, with its answer; or else a fault.
type step struct {
	Op        string             `json:"op"`
	Policy    string             `json:"policy"`
	Subject   string             `json:"subject"`
	Units     map[string]float64 `json:"units"`
	WithinMs  int                `json:"withinMs"`
	Port      int                `json:"port"`
	OnOutage  string             `json:"onOutage"`
	TimeoutMs int                `json:"timeoutMs"`
	Password  string             `json:"password"`

	Fault string `json:"fault,omitempty"`
	// After, unless empty, is an answer that may come any number of times first.
	After string `json:"after,omitempty"`
	Want  string `json:"want,omitempty"`
}

type scenario struct {
	Name  string
	Steps []step
}

type driver func(step) string

func startDriver(t *testing.T, program string, args ...string) driver {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	cmd.Cancel = in.Close // which ends the driver, and not only the script that started it
	require.NoError(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	answers := bufio.NewScanner(out)
	return func(s step) string {
		_ = json.NewEncoder(in).Encode(s) // a driver that has gone gives no answer
		answers.Scan()
		return answers.Text()
	}
}

// goDriver answers as the other languages' do.
type goDriver struct {
	t       *testing.T
	limiter *client.Client
	refusal error
	hold    *client.Hold
}

func (g *goDriver) do(s step) string {
	if s.Op == "connect" {
		fallback := map[string]client.Fallback{"allow": client.FailOpen(), "deny": client.FailClosed()}[s.OnOutage]
		g.limiter, g.refusal = client.Connect(g.t.Context(), client.Options{
			Addr: fmt.Sprint("127.0.0.1:", s.Port), OnOutage: fallback, Timeout: time.Duration(s.TimeoutMs) * time.Millisecond, Password: s.Password, Retries: 1,
		})
		if limiter := g.limiter; limiter != nil {
			g.t.Cleanup(func() { _ = limiter.Close() })
		}
		return "ok"
	}
	d, err := g.decide(s)
	verdict := map[bool]string{true: "allowed", false: "denied"}[d.Allowed]
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "error timeout"
	case errors.Is(err, client.ErrUnavailable):
		return "error outage"
	case err != nil && strings.Contains(err.Error(), "WRONGPASS"):
		return "error login"
	case err != nil:
		return "error mistake"
	case d.Fallback:
		return "fallback " + verdict
	}
	return fmt.Sprint(verdict, " ", d.Remaining)
}

func (g *goDriver) decide(s step) (_ client.Decision, err error) {
	ctx, charge := g.t.Context(), client.Policy(s.Policy).For(s.Subject)
	for name, amount := range s.Units {
		charge = charge.Unit(name, amount)
	}
	switch {
	case g.refusal != nil:
		return client.Decision{}, g.refusal
	case s.Op == "check":
		return g.limiter.Allow(ctx, charge)
	case s.Op == "settle":
		return g.hold.SettleUnits(ctx, s.Units)
	case s.Op == "reserve":
		g.hold, err = g.limiter.Hold(ctx, charge)
	default:
		ctx, cancel := context.WithTimeout(ctx, time.Duration(s.WithinMs)*time.Millisecond)
		defer cancel()
		g.hold, err = g.limiter.Queue(ctx, charge)
	}
	if err != nil {
		return client.Decision{}, err
	}
	return g.hold.Decision, nil
}

// Every client takes each step before the next, so that they share one wait for a failover.
func TestEachClientPlaysTheScenarios(t *testing.T) {
	t.Parallel()
	var file struct {
		Policies  string
		Scenarios []scenario
	}
	require.NoError(t, json.Unmarshal([]byte(readPage(t, "../sdk/scenarios.json")), &file))
	policies := filepath.Join(t.TempDir(), "policies.yaml")
	require.NoError(t, os.WriteFile(policies, []byte(file.Policies), 0o600))
	drivers := map[string]driver{
		"Go": (&goDriver{t: t}).do, "Node": startDriver(t, sdks+"node/check", "driver"),
		"Python": startDriver(t, sdks+"python/check", "driver"), "asyncio": startDriver(t, sdks+"python/check", "driver", "asyncio"),
	}
	c := startCluster(t, "--policies", policies, "--requirepass", "secret")
	for _, s := range file.Scenarios {
		t.Run(s.Name, func(t *testing.T) { s.play(t, c, drivers) })
	}
}

func (s scenario) play(t *testing.T, c *testCluster, drivers map[string]driver) {
	front, owner := c.nodes[0], c.nodes[1]
	tag, lossy := 0, map[string]*lossyProxy{}
	for owns := owner.owns(); !owns(strconv.Itoa(tag)); {
		tag++
	}
	for name := range drivers {
		lossy[name] = startLossyProxy(t, front.port)
	}
	for _, next := range append([]step{{Op: "connect", OnOutage: "allow", TimeoutMs: 30_000, Password: "secret"}}, s.Steps...) {
		switch next.Fault {
		case "freeze":
			front.signal(syscall.SIGSTOP)
		case "thaw":
			front.signal(syscall.SIGCONT)
			c.settle(c.nodes...)
		case "kill the owner":
			owner.kill()
		}
		for name, do := range drivers {
			switch next.Fault {
			case "drop a reply":
				lossy[name].dropNextReply()
			case "":
				next.Subject = fmt.Sprintf("{%d}%s %s", tag, name, s.Name)
				next.Port, _ = strconv.Atoi(lossy[name].port)
				next.expect(t, name, do)
			}
		}
	}
}

func (s step) expect(t *testing.T, name string, do driver) {
	got := do(s)
	for deadline := time.Now().Add(time.Minute); s.After != "" && got == s.After && time.Now().Before(deadline); got = do(s) {
		time.Sleep(50 * time.Millisecond)
	}
	assert.Equal(t, cmp.Or(s.Want, "ok"), got, "%s: %+v", name, s)
}

func TestThePackagesWorkOnceInstalled(t *testing.T) {
	for _, language := range []string{"node", "python"} {
		t.Run(language, func(t *testing.T) { run(t, sdks+language+"/check", "test", binary) })
	}
}
