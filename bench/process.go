//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sys/unix"
)

// program is a server that can be started.
type program struct {
	name, path string
	args       []string
	// servesHTTP asks an rlserver to.
	servesHTTP bool
	// portFlag, unless empty, takes the place of --port.
	portFlag string
	// onlyCall, unless empty, is a decision. Nothing else may then be sent to it.
	onlyCall string
}

func (p program) with(args ...string) program {
	p.args = slices.Concat(p.args, args)
	return p
}

// process is a running server, with a connection for setting it up.
type process struct {
	program
	cmd            *exec.Cmd
	dir            string // its working directory
	port, httpPort int
	control        redis.Conn
}

// start runs a program in a new directory.
func (b *bench) start(ctx context.Context, p program) (s *process, err error) {
	s = &process{program: p}
	s.dir, err = os.MkdirTemp(b.dir, "run")
	if err != nil {
		return nil, err
	}
	return s, b.launch(ctx, s)
}

// launch returns once the server answers, which is after it has loaded its files.
func (b *bench) launch(ctx context.Context, s *process) (err error) {
	s.port, err = freePort(ctx)
	if err != nil {
		return err
	}
	s.cmd = exec.CommandContext(ctx, s.path, append([]string{cmp.Or(s.portFlag, "--port"), strconv.Itoa(s.port)}, s.args...)...)
	s.cmd.Dir = s.dir
	if s.servesHTTP {
		s.httpPort, err = freePort(ctx)
		if err != nil {
			return err
		}
		s.cmd.Args = append(s.cmd.Args, "--http", strconv.Itoa(s.httpPort))
	}

	if err := b.startOnServerCore(s.cmd); err != nil {
		return err
	}

	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		s.control, err = s.dial(ctx)
		if err != nil {
			continue
		}
		err = s.ping()
		if err == nil {
			return nil
		}
		_ = s.control.Close()
	}
	s.stop()
	return fmt.Errorf("%s did not start: %w", s.name, err)
}

// startOnServerCore relies on a child's inheriting the affinity of the thread that starts it.
func (b *bench) startOnServerCore(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := pinThread(0, b.serverCore); err != nil {
		return err
	}
	return errors.Join(cmd.Start(), pinThread(0, b.loadCore))
}

func (s *process) dial(ctx context.Context) (redis.Conn, error) {
	return redis.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", s.port))
}

func (s *process) ping() (err error) {
	if s.onlyCall != "" {
		_, err = s.call(s.onlyCall)
	} else {
		_, err = s.control.Do("DBSIZE") // Redis refuses it until it has loaded its files
	}
	return err
}

func freePort(ctx context.Context) (int, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	addr, _ := l.Addr().(*net.TCPAddr)
	return addr.Port, l.Close()
}

func (s *process) kill() {
	if s.control != nil {
		_ = s.control.Close()
	}
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func (s *process) stop() {
	s.kill()
	_ = os.RemoveAll(s.dir)
}

// scrape fetches the metrics, if the server has any.
func (s *process) scrape() error {
	if !s.servesHTTP {
		return nil
	}
	reply, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", s.httpPort)) //nolint:noctx // the server dies with the context
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return errors.Join(err, reply.Body.Close())
}

// cpuTime returns user and system time, of all threads.
func (s *process) cpuTime() (time.Duration, error) {
	const schedulerClock = 2 // as clock_getcpuclockid(3) builds the id
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^s.cmd.Process.Pid<<3|schedulerClock), &spent)
	return time.Duration(spent.Nano()), err
}

func (s *process) residentBytes() (float64, error) { return s.statusBytes("VmRSS") }

func (s *process) peakResidentBytes() (float64, error) { return s.statusBytes("VmHWM") }

func (s *process) statusBytes(name string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	kilobytes, err := field(string(status), name)
	return 1024 * kilobytes, err
}

// allocations returns how many objects an rlserver has allocated, and 0 for any other server.
func (s *process) allocations() (float64, error) {
	if s.onlyCall != "" {
		return 0, nil
	}
	return s.info("total_allocations")
}

// info returns a number from INFO, or 0 if the server has no such field.
func (s *process) info(name string) (float64, error) {
	text, err := redis.String(s.control.Do("INFO"))
	n, _ := field(text, name)
	return n, err
}

// field finds the number in a line of "name: number".
func field(text, name string) (float64, error) {
	match := regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("found no %s", name)
	}
	return strconv.ParseFloat(match[1], 64)
}
