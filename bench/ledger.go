//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gomodule/redigo/redis"
)

const (
	agedSubjects = 5000
	ledgerDays   = 400
	// checkLines is how many the reply to a check has.
	checkLines = 7
)

func (b *bench) ledger(ctx context.Context) error {
	policies, err := b.writePlans()
	if err != nil {
		return err
	}
	server := b.ours.with("--policies", policies, "--dir", "data")
	return errors.Join(b.ledgerAge(ctx, server), b.subjectExport(ctx, server), b.wholeExport(ctx, server))
}

// ledgerAge charges 50,000 units at a time, as a day's tokens might be.
func (b *bench) ledgerAge(ctx context.Context, server program) error {
	const young, old = 0, 1
	const cpu, logged, firstCPU, firstLogged, memoryPerDay, diskPerDay = 0, 1, 2, 3, 4, 5
	var workloads []workload
	for _, day := range []int{1, ledgerDays} {
		workloads = append(workloads, workload{
			name: fmt.Sprint("day ", day), program: server, command: "RL.CHECK key:" + keyNumber + " large 50000",
			measure: func(s *process, l *load) ([]float64, error) { return b.measureAged(s, l, day-1) },
		})
	}
	r, err := b.table(ctx, "Charges to 5,000 ledgers with use on every day, pipeline of 64", workloads, nil, []column{
		speedColumns[cpuMicros], {"bytes each", "%.1f"}, {"first, CPU µs", "%.1f"}, {"first, bytes", "%.0f"}, {"memory per day", "%.1f"}, {"snapshot per day", "%.1f"},
	})
	if err != nil {
		return err
	}
	atMost("CPU, day 400 / day 1", r[old][cpu]/r[young][cpu], 1.1)
	atMost("bytes, day 400 / day 1", r[old][logged]/r[young][logged], 1.02)
	ratio("the same, a day's first: CPU", r[old][firstCPU]/r[young][firstCPU])
	ratio("the same, a day's first: bytes", r[old][firstLogged]/r[young][firstLogged])
	atMost("bytes that a day takes", max(r[old][memoryPerDay], r[old][diskPerDay]), 8)
	return nil
}

// measureAged loads so many days of history, and then charges today.
func (b *bench) measureAged(s *process, l *load, days int) ([]float64, error) {
	if _, err := s.control.Do("RL.PURGE", "large", "*"); err != nil { // the probe's charge
		return nil, err
	}
	var memory, disk [2]float64
	for i := range days {
		at := time.Now().AddDate(0, 0, i-days).UnixMilli()
		err := s.forSubjects(agedSubjects, fmt.Sprint(l.request.command, " AT ", at), checkLines)
		if err == nil && (i == 0 || i == days-1) {
			end := min(i, 1)
			memory[end], disk[end], err = s.sizes()
		}
		if err != nil {
			return nil, err
		}
	}
	firstCPU, firstLogged, err1 := s.chargeEach(l)
	_, logged, err2 := s.chargeEach(l)
	got, err3 := b.timeLoad(l, deepPipeline, agedSubjects, s)
	laterDays := float64(agedSubjects * max(1, days-1))
	return []float64{got.cpuMicros, logged, firstCPU, firstLogged, (memory[1] - memory[0]) / laterDays, (disk[1] - disk[0]) / laterDays}, errors.Join(err1, err2, err3)
}

// sizes returns the bytes that count against --maxmemory, once the sweeper has been round, and those of a snapshot.
func (s *process) sizes() (memory, disk float64, err error) {
	time.Sleep(2 * time.Second)
	err = s.settle()
	memory, memoryErr := s.info("used_memory_dataset")
	disk, diskErr := s.info("storage_bytes")
	return memory, disk, errors.Join(err, memoryErr, diskErr)
}

// chargeEach charges every subject once, and returns what each charge cost in CPU and added to the log.
func (s *process) chargeEach(l *load) (cpuMicros, bytes float64, err error) {
	settleErr := s.settle()
	sizeBefore, err1 := s.info("storage_bytes")
	cpuBefore, err2 := s.cpuTime()
	err3 := l.fill(agedSubjects)
	cpuAfter, err4 := s.cpuTime()
	sizeAfter, err5 := s.info("storage_bytes")
	return micros(cpuAfter-cpuBefore) / agedSubjects, (sizeAfter - sizeBefore) / agedSubjects, errors.Join(settleErr, err1, err2, err3, err4, err5)
}

func (b *bench) subjectExport(ctx context.Context, server program) error {
	var workloads []workload
	for _, limit := range []struct{ name, policy, options string }{{"One subject", "billed", ""}, {"One subject with per", "members", " PER user ann"}} {
		for _, count := range []int{1000, subjects} {
			workloads = append(workloads, workload{
				name: limit.name + " among " + humanize.Comma(int64(count)), program: server, command: "RL.CHECK key:" + keyNumber + " " + limit.policy + limit.options,
				measure: func(s *process, l *load) ([]float64, error) {
					if err := errors.Join(l.fill(count), s.settle()); err != nil {
						return nil, err
					}
					return b.timeSubjectExports(s, limit.policy, count)
				},
			})
		}
	}
	r, err := b.table(ctx, "One subject's export, median round trip", workloads, nil, []column{{"µs", "%.1f"}})
	if err == nil {
		atMost("time, a million / a thousand", max(r[1][0]/r[0][0], r[3][0]/r[2][0]), 1.1)
	}
	return err
}

func (b *bench) timeSubjectExports(s *process, policy string, count int) ([]float64, error) {
	var times []float64
	for nextKey, began := randomKeys(count), time.Now(); time.Since(began) < b.Duration; {
		subject, sent := fmt.Sprintf("key:%0*d", len(keyNumber), nextKey()), time.Now()
		_, rows, err := s.page("RL.USAGE", policy, "monthly", 0, "SUBJECT", subject)
		if err != nil || rows != 1 {
			return nil, errors.Join(err, fmt.Errorf("the export of %s has %d rows", subject, rows))
		}
		times = append(times, micros(time.Since(sent)))
	}
	return []float64{median(times)}, nil
}

// page sends a command that replies as SCAN does.
func (s *process) page(command string, args ...any) (cursor string, count int, err error) {
	reply, err := redis.Values(s.control.Do(command, args...))
	var items []any
	if err == nil {
		_, err = redis.Scan(reply, &cursor, &items)
	}
	return cursor, len(items), err
}

func (b *bench) wholeExport(ctx context.Context, server program) error {
	timed := func(list func(*process) (int, error)) measurement {
		return func(s *process, l *load) ([]float64, error) {
			if err := errors.Join(l.fill(subjects), s.settle()); err != nil {
				return nil, err
			}
			began := time.Now()
			count, err := list(s)
			if err == nil && count != subjects {
				err = fmt.Errorf("it listed %d", count)
			}
			return []float64{time.Since(began).Seconds()}, err
		}
	}
	export := func(s *process) (int, error) {
		var lines lineCounter
		exporter := exec.CommandContext(ctx, b.ours.path, s.exportArgs()...)
		exporter.Stdout, exporter.Stderr = &lines, os.Stderr
		err := exporter.Run()
		return int(lines) - 1, err
	}
	scan := func(s *process) (keys int, err error) {
		for cursor, isFirst := "0", true; err == nil && (isFirst || cursor != "0"); isFirst = false {
			var count int
			cursor, count, err = s.page("SCAN", cursor, "COUNT", 10_000)
			keys += count
		}
		return keys, err
	}
	r, err := b.table(ctx, "A million rows, and a million keys", []workload{
		{name: "rlserver usage", program: server, command: "RL.CHECK key:" + keyNumber + " billed", measure: timed(export)},
		{name: "SCAN", program: server, command: "RL.FIXED key:" + keyNumber + " 1000000 month", measure: timed(scan)},
	}, nil, []column{{"seconds", "%.2f"}})
	if err == nil {
		atMost("time, export / SCAN", r[0][0]/r[1][0], 5)
	}
	return err
}
