//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sys/unix"
)

// program is a server that can be started.
type program struct {
	name, path string
	args       []string
}

// process is a running server, with a connection for setting it up.
type process struct {
	cmd     *exec.Cmd
	port    int
	control redis.Conn
}

func (b *bench) start(ctx context.Context, p program) (*process, error) {
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	s := &process{port: port, cmd: exec.CommandContext(ctx, p.path, append([]string{"--port", strconv.Itoa(port)}, p.args...)...)}

	// A child inherits the affinity of the thread that starts it.
	runtime.LockOSThread()
	if err = pinThread(0, b.serverCore); err == nil {
		err = errors.Join(s.cmd.Start(), pinThread(0, b.loadCore))
	}
	runtime.UnlockOSThread()
	if err != nil {
		return nil, err
	}

	for range 500 {
		if s.control, err = redis.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return s, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start: %w", p.name, err)
}

func freePort(ctx context.Context) (int, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	addr, _ := l.Addr().(*net.TCPAddr)
	return addr.Port, l.Close()
}

func (s *process) stop() {
	if s.control != nil {
		_ = s.control.Close()
	}
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// cpuTime returns user and system time, of all threads.
func (s *process) cpuTime() (time.Duration, error) {
	const schedulerClock = 2 // as clock_getcpuclockid(3) builds the id
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^s.cmd.Process.Pid<<3|schedulerClock), &spent)
	return time.Duration(spent.Nano()), err
}

func (s *process) residentBytes() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	kilobytes, err := field(string(status), "VmRSS")
	return 1024 * kilobytes, err
}

// allocations returns how many objects an rlserver has allocated, and 0 for a peer.
func (s *process) allocations() (float64, error) {
	info, err := redis.String(s.control.Do("INFO", "memory"))
	count, _ := field(info, "total_allocations")
	return count, err
}

// field finds the number in a line of "name: number".
func field(text, name string) (float64, error) {
	match := regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("found no %s", name)
	}
	return strconv.ParseFloat(match[1], 64)
}
