//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// keyNumber stands in a command for the twelve digits that make a key of 16 bytes.
const keyNumber = "############"

// workload is one command, sent over and over to one program.
type workload struct {
	name    string
	program program
	command string
	// connections is how many carry the load, if not the usual number.
	connections int
	// denied says that every call should be denied. Otherwise none should be.
	denied bool
	// prepare, if set, readies a new server, and returns the command to send.
	prepare func(s *process, command string) (string, error)
	// setUp, if set, comes before the keys are filled.
	setUp func(*process) error
	// measure, if set, replaces the measurement that the rest of its table shares.
	measure measurement
	// run, if set, does all of a run in place of the fields above, for a load that is not RESP.
	run func(context.Context) ([]float64, error)
}

// The bucket is deep and slow, so that on every server each call is allowed,
// finds a live key and writes it.
const bucket = "1000000 0.01 1"

func (b *bench) token() workload { return tokenOn(b.ours) }

func tokenOn(p program) workload {
	return workload{name: "RL.TOKEN", program: p, command: "RL.TOKEN key:" + keyNumber + " " + bucket}
}

func (b *bench) counter() workload {
	return workload{name: "RL.SWC", program: b.ours, command: "RL.SWC key:" + keyNumber + " 1000000 3600"}
}

func (b *bench) twoLayers() workload {
	return workload{
		name: "RL.ALL, TOKEN and SWC", program: b.ours,
		command: "RL.ALL key:" + keyNumber + " TOKEN " + bucket + " AND two:" + keyNumber + " SWC 1000000 3600",
	}
}

// twoLimits is a policy with the rules of twoLayers.
const twoLimits = "api: {limits: {burst: token 1000000 0.01, hourly: swc 1000000 3600}}"

func (b *bench) check() (workload, error) {
	server, err := b.withPolicies("two-limits", twoLimits)
	return workload{name: "RL.CHECK, the same two", program: server, command: "RL.CHECK key:" + keyNumber + " api"}, err
}

func (b *bench) increment() workload { return incrementOn(b.peer) }

func incrementOn(p program) workload {
	return workload{name: "INCR", program: p, command: "INCR key:" + keyNumber}
}

// nativeCounter is the peer's own fixed window, if it has one.
func (b *bench) nativeCounter(ctx context.Context) ([]workload, error) {
	s, err := b.start(ctx, b.peer)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	known, err := redis.Values(s.control.Do("COMMAND", "INFO", "INCREX"))
	if err != nil || known[0] == nil {
		return nil, err
	}
	return []workload{{name: "INCREX", program: b.peer, command: "INCREX key:" + keyNumber + " UBOUND 1000000 EX 3600 ENX"}}, nil
}

// fullKey is denied calls on one key, which fill has given so many entries.
func (b *bench) fullKey(name string, entries int, fill func(limit, i int) string) workload {
	return workload{
		name: fmt.Sprintf("%s, %d entries", name, entries), program: b.ours, denied: true,
		prepare: func(s *process, _ string) (string, error) {
			for i := range entries {
				if _, err := s.call(fill(entries, i)); err != nil {
					return "", err
				}
			}
			return fill(entries, entries), nil
		},
	}
}

func (s *process) call(command string) ([]int64, error) { return call(s.control, command) }

func call(conn redis.Conn, command string) ([]int64, error) {
	words := strings.Fields(command)
	reply, err := conn.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
	if n, isInteger := reply.(int64); isInteger {
		return []int64{n}, err
	}
	return redis.Int64s(reply, err)
}
