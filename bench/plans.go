//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const subjects = 1_000_000

// withPlans has the rules of twoLimits, and a plan that replaces both.
const withPlans = `
api:
  limits: {burst: token 1000000 0.01, hourly: swc 1000000 3600}
  plans: {pro: {burst: token 2000000 0.01, hourly: swc 2000000 3600}}
billed:
  limits: {monthly: {rule: fixed 1000000 month, durable: true}}
members:
  limits: {monthly: {rule: fixed 1000000 month, durable: true, per: user}}
large:
  limits: {monthly: {rule: fixed 1e12 month, durable: true}}
`

// forEachSubject sends a command for every subject. Each reply has this many lines.
func (s *process) forEachSubject(command string, replyLines int, lastWords ...string) error {
	return s.forSubjects(subjects, command, replyLines, lastWords...)
}

func (s *process) forSubjects(count int, command string, replyLines int, lastWords ...string) error {
	l, err := newLoad(s.port, usualConnections, request{frame: newFrame(command, lastWords...), replyLines: replyLines})
	if err != nil {
		return err
	}
	defer l.close()
	return l.fill(count)
}

// writePlans returns the path of a policy file that has withPlans.
func (b *bench) writePlans() (string, error) {
	path, err := filepath.Abs(filepath.Join(b.dir, "plans.yaml"))
	return path, errors.Join(err, os.WriteFile(path, []byte(withPlans), 0o600))
}

func (b *bench) plans(ctx context.Context) error {
	old, err := b.check()
	path, writeErr := b.writePlans()
	if err := errors.Join(err, writeErr); err != nil {
		return err
	}
	old.name, old.program = "RL.CHECK, no new field", old.program.with("--dir", "data")
	unassigned := func(name, policy string) workload {
		return workload{name: name, program: b.ours.with("--policies", path, "--dir", "data"), command: "RL.CHECK key:" + keyNumber + " " + policy}
	}
	assigned := func(name, policy, terms, lastWord string) workload {
		w := unassigned(name, policy)
		w.setUp = func(s *process) error {
			return s.forEachSubject("RL.ASSIGN key:"+keyNumber+" "+policy+" "+terms, 1, lastWord)
		}
		return w
	}
	const plain, none, plan, rule, baseline = 0, 1, 2, 3, 4
	workloads := []workload{
		old,
		unassigned("RL.CHECK, plans but no assignments", "api"),
		assigned("each subject has a plan", "api", "PLAN pro NOTE", "upgraded at checkout"),
		assigned("each has a rule of its own", "api", "LIMIT hourly", "swc 3000000 3600"),
	}
	if b.Baseline != "" {
		workloads = append(workloads, workload{name: old.name, program: program{name: "baseline", path: b.Baseline, args: old.program.args}, command: old.command})
	}
	r, err := b.tableOfTurns(ctx, "Checks on 1,000,000 subjects, pipeline of 64", workloads, subjects)
	if err != nil {
		return err
	}
	ratio("CPU, a plan each / no assignments", r[plan][cpuMicros]/r[none][cpuMicros])
	ratio("CPU, a rule each / no assignments", r[rule][cpuMicros]/r[none][cpuMicros])
	ratio("CPU, a plan each / no new field", r[plan][cpuMicros]/r[plain][cpuMicros])
	if b.Baseline != "" {
		ratio("CPU, no new field / baseline", r[plain][cpuMicros]/r[baseline][cpuMicros])
	}
	return nil
}

func (b *bench) export(ctx context.Context) error {
	policies, err := b.writePlans()
	if err != nil {
		return err
	}
	const quiet, exporting = 0, 1
	w := tokenOn(b.ours.with("--policies", policies, "--dir", "data"))
	workloads := []workload{w, w}
	workloads[exporting].name += ", while exporting"
	for i := range workloads {
		workloads[i].measure = func(s *process, l *load) ([]float64, error) {
			if err := errors.Join(s.forEachSubject("RL.CHECK key:"+keyNumber+" billed", 7), l.fill(speedKeys), s.settle()); err != nil {
				return nil, err
			}
			if i == quiet {
				figures, err := percentiles(l.offer(b.Rate, b.Duration, randomKeys(speedKeys)))
				return append(figures, 0, 0), err
			}
			return b.measureDuringExport(ctx, s, l)
		}
	}
	title := fmt.Sprintf("Latency at %d requests a second, and an export of 1,000,000 subjects", b.Rate)
	r, err := b.table(ctx, title, workloads, nil, append(latencyColumns[:3:3], column{"export, s", "%.1f"}, column{"server's growth, MB", "%.0f"}))
	if err == nil {
		ratio("p99, exporting / quiet", r[exporting][p99]/r[quiet][p99])
		ratio("p99.9, exporting / quiet", r[exporting][p999]/r[quiet][p999])
	}
	return err
}

// settle takes a snapshot, so that none begins in the midst of a measurement.
func (s *process) settle() error {
	_, err := s.control.Do("SAVE")
	return err
}

func (s *process) exportArgs() []string {
	return []string{"usage", "--addr", "127.0.0.1:" + strconv.Itoa(s.port), "--policy", "billed", "--limit", "monthly"}
}

// lineCounter is a file that keeps nothing.
type lineCounter int

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte{'\n'}))
	return len(text), nil
}

// measureDuringExport times calls for as long as one export takes. The exporter gets the time
// that the server leaves on its core. The load never sleeps, so on that core it would get next to none.
func (b *bench) measureDuringExport(ctx context.Context, s *process, l *load) ([]float64, error) {
	const slice = 100 * time.Millisecond
	before, err := s.residentBytes()
	var lines lineCounter
	exporter := exec.CommandContext(ctx, "chrt", append([]string{"--idle", "0", b.ours.path}, s.exportArgs()...)...)
	exporter.Stdout, exporter.Stderr = &lines, os.Stderr
	began, ended := time.Now(), make(chan error, 1)
	if err := b.startOnServerCore(exporter); err != nil {
		return nil, err
	}
	go func() { ended <- exporter.Wait() }()

	var latencies []time.Duration
	most, nextKey := before, randomKeys(speedKeys)
	for err == nil && len(ended) == 0 {
		some, offerErr := l.offer(b.Rate, slice, nextKey)
		size, sizeErr := s.residentBytes()
		latencies, most, err = append(latencies, some...), max(most, size), errors.Join(offerErr, sizeErr)
	}
	took := time.Since(began)
	err = errors.Join(err, <-ended)
	if err == nil && lines != 1+subjects {
		err = fmt.Errorf("the export has %d lines", lines)
	}
	figures, err := percentiles(latencies, err)
	return append(figures, took.Seconds(), (most-before)/1e6), err
}
