//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rlserver/rlserver/bench/internal/results"
)

// bench is what every part of the benchmark needs.
type bench struct {
	options
	dir                  string
	ours, floor, peer    program
	serverCore, loadCore int
	// tables is what the running part has measured so far.
	tables []results.Table
}

func setUp(ctx context.Context, o options) (b *bench, err error) {
	b = &bench{options: o}
	b.serverCore, b.loadCore, err = twoCores()
	if err != nil {
		return nil, err
	}
	b.peer, err = findPeer(ctx, o.Peer)
	if err != nil {
		return nil, err
	}
	b.dir, err = os.MkdirTemp("", "rlserver-bench")
	if err != nil {
		return nil, err
	}
	err = b.buildPrograms(ctx)
	if err == nil {
		err = pinProcess(b.loadCore)
	}
	if err != nil {
		b.tearDown()
		return nil, err
	}
	fmt.Printf("rlserver (%s) against %s, on %s.\n", runtime.Version(), b.peer.name, processorName())
	fmt.Printf("Server on core %d, load on core %d, %d connections. Medians of %d runs of %s.\n",
		b.serverCore, b.loadCore, usualConnections, b.Rounds, b.Duration)
	return b, nil
}

func (b *bench) tearDown() { _ = os.RemoveAll(b.dir) }

// findProgram returns an absolute path, since servers run in directories of their own.
func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func findPeer(ctx context.Context, name string) (program, error) {
	path, err := findProgram(name)
	if err != nil {
		return program{}, fmt.Errorf("%w: install it, or give its path with --peer or --valkey", err)
	}
	output, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return program{}, fmt.Errorf("cannot run the peer: %w", err)
	}
	version := regexp.MustCompile(`^(\w+) server v=(\S+)`).FindSubmatch(output)
	if version == nil {
		return program{}, fmt.Errorf("%s is neither redis-server nor valkey-server", path)
	}
	return program{
		name: fmt.Sprintf("%s %s", version[1], version[2]), path: path,
		args: []string{"--bind", "127.0.0.1", "--save", "", "--appendonly", "no"},
	}, nil
}

func (b *bench) buildPrograms(ctx context.Context) (err error) {
	b.ours, b.floor = program{name: "rlserver"}, program{name: "floor", onlyCall: "RL.TOKEN ready:0000000000 " + bucket}
	b.floor.path, err = b.build(ctx, "bench/floor")
	if err != nil {
		return err
	}
	if b.Server == "" {
		b.ours.path, err = b.build(ctx, "cmd/rlserver")
	} else {
		b.ours.path, err = filepath.Abs(b.Server)
	}
	return err
}

// build compiles a command of this module.
func (b *bench) build(ctx context.Context, command string) (path string, err error) {
	path = filepath.Join(b.dir, filepath.Base(command))
	output, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/rlserver/rlserver/"+command).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", command, err, output)
	}
	return filepath.Abs(path)
}

func twoCores() (first, second int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, 0, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, 0, errors.New("the benchmark needs two cores")
	}
	return cores[0], cores[1], nil
}

// pinThread takes 0 for the calling thread.
func pinThread(thread, core int) error {
	var set unix.CPUSet
	set.Set(core)
	return unix.SchedSetaffinity(thread, &set)
}

// pinProcess keeps all our threads, the collector's too, off the server's core.
func pinProcess(core int) error {
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		err = errors.Join(err, pinThread(id, core))
	}
	return err
}

func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return runtime.GOARCH
}
