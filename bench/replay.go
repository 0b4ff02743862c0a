//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	shortLog, longLog = 1_000_000, 10_000_000
	// The long log is the same traffic for longer, so it has the same subjects.
	logSubjects, logRate = 50_000, 1000
	// maxReplayRounds keeps this part to about a minute.
	maxReplayRounds = 2

	replayPolicy = "api: {limits: {burst: token 20 10/s, minute: swc 60 1m}}"
)

// replay measures how time and memory grow with the length of a log.
func (b *bench) replay(ctx context.Context) error {
	fmt.Println("\nReplay of a combined log, 50,000 subjects, two limits")
	defer showProgress("")
	if err := os.WriteFile(filepath.Join(b.dir, "policies.yaml"), []byte(replayPolicy), 0o600); err != nil {
		return err
	}
	sizes := []int{shortLog, longLog}
	for _, lines := range sizes {
		showProgress(fmt.Sprintf("writing %d lines", lines))
		if err := writeLog(b.logPath(lines), lines); err != nil {
			return err
		}
		defer func() { _ = os.Remove(b.logPath(lines)) }()
	}
	seconds, megabytes := map[int][]float64{}, map[int][]float64{}
	rounds := min(b.Rounds, maxReplayRounds)
	for round := range rounds {
		for _, lines := range sizes {
			showProgress(fmt.Sprintf("round %d of %d: %d lines", round+1, rounds, lines))
			elapsed, peakBytes, err := b.replayOnce(ctx, lines)
			if err != nil {
				return err
			}
			seconds[lines], megabytes[lines] = append(seconds[lines], elapsed.Seconds()), append(megabytes[lines], float64(peakBytes)/1e6)
		}
	}
	showProgress("")
	for _, lines := range sizes {
		ratio(fmt.Sprintf("seconds, %dM lines", lines/1e6), median(seconds[lines]))
		ratio(fmt.Sprintf("peak MB, %dM lines", lines/1e6), median(megabytes[lines]))
	}
	atMost("time, 10M / 1M", median(seconds[longLog])/median(seconds[shortLog]), 11)
	ratio("peak memory, 10M / 1M", median(megabytes[longLog])/median(megabytes[shortLog]))
	return nil
}

func (b *bench) logPath(lines int) string { return filepath.Join(b.dir, fmt.Sprint(lines, ".log")) }

// replayOnce runs on the load's core, which it inherits and has to itself.
func (b *bench) replayOnce(ctx context.Context, lines int) (elapsed time.Duration, peakBytes int64, err error) {
	cmd := exec.CommandContext(ctx, b.ours.path, "replay", "--policies", filepath.Join(b.dir, "policies.yaml"), "--json", b.logPath(lines))
	start := time.Now()
	output, err := cmd.Output()
	elapsed = time.Since(start)
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return 0, 0, fmt.Errorf("%w: %s", err, failure.Stderr)
	}
	var report struct{ Requests, Denied int }
	if err := errors.Join(err, json.Unmarshal(output, &report)); err != nil {
		return 0, 0, err
	}
	if report.Requests != lines || report.Denied == 0 {
		return 0, 0, fmt.Errorf("of %d lines it replayed %d and denied %d", lines, report.Requests, report.Denied)
	}
	return elapsed, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10, nil //nolint:unconvert // 32 bits on some machines
}

// writeLog gives half of the requests to a few heavy subjects, and puts some out of order.
func writeLog(path string, lines int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
	addresses := make([]string, logSubjects)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("10.0.%d.%d", i>>8, i&255)
	}
	rest := func(second int) string {
		return time.Unix(1_800_000_000+int64(second), 0).UTC().Format(" - - [02/Jan/2006:15:04:05 -0700]") + ` "GET /items HTTP/1.1" 200 512 "-" "bench"` + "\n"
	}
	for second := range lines / logRate {
		onTime, late := rest(second), rest(second-2)
		for i := range logRate {
			among, ending := logSubjects, onTime
			if i%2 == 0 {
				among = 100
			}
			if i%50 == 0 {
				ending = late
			}
			_, _ = out.WriteString(addresses[random.IntN(among)]) // Flush reports the error
			_, _ = out.WriteString(ending)
		}
	}
	// Syncing now keeps the disk's work out of the measurement.
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}
