//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	ruleCount               = 6
	maxCost                 = 20
	shortestKey, longestKey = 8, 40
	// keyShapes is the number of pairs of a rule and a length.
	keyShapes = ruleCount * (longestKey - shortestKey + 1)
)

// ruleSet is commands with a verb for the key and one for the cost. Like bucket, each
// allows every call and keeps its key alive.
type ruleSet [ruleCount]string

var (
	ourRules = ruleSet{
		"RL.TOKEN %s 1000000 0.01 %d", "RL.TOKEN %s 2500000 1/m %d",
		"RL.SWC %s 3000000 3600 %d", "RL.SWC %s 40000000 1d %d",
		"RL.FIXED %s 5000000 12h %d", "RL.FIXED %s 600000000 7d %d",
	}
	peerRules = ruleSet{
		"INCREX %s BYINT %d UBOUND 1000000 EX 1800 ENX", "INCREX %s BYINT %d UBOUND 2500000 EX 7200 ENX",
		"INCREX %s BYINT %d UBOUND 3000000 EX 3600 ENX", "INCREX %s BYINT %d UBOUND 40000000 EX 86400 ENX",
		"INCREX %s BYINT %d UBOUND 5000000 EX 43200 ENX", "INCREX %s BYINT %d UBOUND 600000000 EX 604800 ENX",
	}
)

// command is for the keys of a shape, which fixes their rule and their length.
func (rules *ruleSet) command(shape, cost int) string {
	rule, length := shape%ruleCount, shortestKey+shape/ruleCount
	prefix := fmt.Sprintf("r%d:", rule)
	return fmt.Sprintf(rules[rule], prefix+strings.Repeat("#", length-len(prefix)), cost)
}

// mix has every frame ready, so that varied traffic costs the generator little more than uniform.
type mix struct {
	frames [keyShapes][maxCost]frame
	random *rand.Rand
}

func newMix(rules *ruleSet) *mix {
	m := &mix{random: rand.New(rand.NewPCG(3, 4))}
	for shape := range keyShapes {
		for i := range maxCost {
			m.frames[shape][i] = newFrame(rules.command(shape, 1+i))
		}
	}
	return m
}

// pick returns a frame with the key's own rule and length, and a random cost.
func (m *mix) pick(key int) *frame { return &m.frames[key%keyShapes][m.random.IntN(maxCost)] }

func (b *bench) mixed(ctx context.Context) error {
	native, err := b.nativeCounter(ctx)
	if err != nil {
		return err
	}
	workloads := []workload{b.mixOf("RL.TOKEN, RL.SWC and RL.FIXED", b.ours, &ourRules)}
	if native != nil {
		workloads = append(workloads, b.mixOf("INCREX", b.peer, &peerRules))
	}
	r, err := b.table(ctx, "Six rules, costs of 1 to 20, pipeline of 64, 100,000 keys of 8 to 40 bytes", workloads, nil, speedColumns)
	if err != nil {
		return err
	}
	if native != nil {
		atLeast("CPU, INCREX / rlserver", r[1][cpuMicros]/r[0][cpuMicros], 3)
	}
	atMost("allocations per decision", r[0][allocations], noAllocation)
	return nil
}

func (b *bench) mixOf(name string, p program, rules *ruleSet) workload {
	measure := func(s *process, l *load) ([]float64, error) {
		l.mix = newMix(rules)
		figures, err := b.measureSpeed(deepPipeline)(s, l)
		err = errors.Join(err, s.expectKeys(speedKeys))
		for key := 0; key < keyShapes && err == nil; key++ { // every rule should still allow its keys
			command := rules.command(key, maxCost)
			digits := strings.Count(command, "#")
			_, err = s.probe(strings.Replace(command, strings.Repeat("#", digits), fmt.Sprintf("%0*d", digits, key), 1), false)
		}
		return figures, err
	}
	return workload{name: name, program: p, command: rules.command(0, 1), measure: measure}
}
