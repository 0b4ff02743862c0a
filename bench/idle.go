//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	idleConnections = 10_000
	idleTime        = 3 * time.Second
)

func (b *bench) idle(ctx context.Context) error {
	workloads := []workload{b.token(), b.increment()}
	for i, w := range workloads {
		workloads[i].program = w.program.with("--maxclients", fmt.Sprint(idleConnections+2*usualConnections))
	}
	measure := func(s *process, l *load) ([]float64, error) { return measureIdle(ctx, s, l.request.command) }
	r, err := b.table(ctx, "10,000 idle connections", workloads, measure, []column{{"resident KB each", "%.1f"}, {"CPU ms a second", "%.2f"}})
	if err != nil {
		return err
	}
	atMost("KB per connection", r[0][0], 16)
	return nil
}

// measureIdle has each connection send a command first, so that its stack and buffers have grown.
func measureIdle(ctx context.Context, s *process, command string) ([]float64, error) {
	sizeBefore, err := s.residentBytes()
	if err != nil {
		return nil, err
	}
	for range idleConnections {
		conn, err := s.dial(ctx)
		if err != nil {
			return nil, err
		}
		defer func() { _ = conn.Close() }()
		if _, err := call(conn, strings.ReplaceAll(command, "#", "0")); err != nil {
			return nil, err
		}
	}
	sizeAfter, err1 := s.residentBytes()

	time.Sleep(5 * time.Second) // for what a server does once, when a connection falls silent
	cpuBefore, err2 := s.cpuTime()
	time.Sleep(idleTime)
	cpuAfter, err3 := s.cpuTime()
	return []float64{
		(sizeAfter - sizeBefore) / idleConnections / 1000,
		micros(cpuAfter-cpuBefore) / 1000 / idleTime.Seconds(),
	}, errors.Join(err1, err2, err3)
}
