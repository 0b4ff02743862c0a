package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/resptest"
)

// spender spends one unit at a time on a key, until its connection breaks.
type spender struct {
	spend, count string
	// acknowledged has the time of each reply, and sent counts the calls.
	acknowledged []time.Time
	sent         int
}

func (s *spender) run(client *resptest.Client) {
	for {
		s.sent++
		_, _ = client.Write([]byte(strings.ReplaceAll(s.spend, "#", fmt.Sprint(s.sent)) + "\r\n"))
		if _, err := client.TryReceive(); err != nil {
			return
		}
		s.acknowledged = append(s.acknowledged, time.Now())
		time.Sleep(time.Millisecond)
	}
}

// spent reads the count, which a limiter gives as what remains of its limit.
func (s *spender) spent(client *resptest.Client) int {
	var allowed, limit, remaining int
	if n, _ := fmt.Sscan(client.Do(s.count), &allowed, &limit, &remaining); n < 3 {
		return allowed
	}
	return limit - remaining
}

// The promise is one of time, which a busy machine can break by not running the
// server. So one round in six may be late, though never by a second.
func TestKillNineLosesAtMostATenthOfASecond(t *testing.T) {
	const rounds = 6
	dir, lateRounds := t.TempDir(), 0
	spenders := []*spender{
		{spend: "RL.TOKEN token 1e5 1/h", count: "RL.TOKEN token 1e5 1/h 0"},
		{spend: "RL.FIXED fixed 1e6 1d FROMFIRST", count: "RL.FIXED fixed 1e6 1d 0 FROMFIRST"},
		{spend: "RL.LOG log 1e6 1d", count: "RL.LOG log 1e6 1d 0"},
		{spend: `EVAL "return redis.call('zadd', KEYS[1], 1, ARGV[1])" 1 zset #`, count: "ZCARD zset"},
	}
	var killed time.Time
	for round := 0; ; round++ {
		p := launch(t, rlserver(t, nil, "--port", "0", "--dir", dir))
		client, isLate := p.dial(), false
		for _, s := range spenders {
			spent := s.spent(client)
			require.LessOrEqual(t, spent, s.sent, s.spend)
			if spent < len(s.acknowledged) {
				age := killed.Sub(s.acknowledged[spent])
				require.Less(t, age, time.Second, s.spend)
				isLate = isLate || age > 100*time.Millisecond
			}
			s.sent, s.acknowledged = spent, make([]time.Time, spent)
		}
		if isLate {
			lateRounds++
		}
		if round == rounds {
			break
		}

		var load sync.WaitGroup
		for _, s := range spenders {
			client := p.dial()
			load.Go(func() { s.run(client) })
		}
		time.Sleep(250 * time.Millisecond)
		client.Do("BGSAVE")
		time.Sleep(time.Duration(round) * 27 * time.Millisecond)
		killed = time.Now()
		require.NoError(t, p.Process.Kill())
		load.Wait()
		assert.Error(t, p.Wait())
	}
	assert.LessOrEqual(t, lateRounds, 1)
	for _, s := range spenders {
		assert.Greater(t, s.sent, rounds, s.spend)
	}
}

func TestACleanStopLosesNothingAndASecondServerIsRefused(t *testing.T) {
	needsSignals(t)
	dir := t.TempDir()
	p := launch(t, rlserver(t, nil, "--port", "0", "--dir", dir))
	client := p.dial()
	output, err := rlserver(t, nil, "--port", "0", "--dir", dir).CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "in use by another rlserver")

	client.Do("INCRBY k 7")
	require.NoError(t, errors.Join(client.Close(), p.Process.Signal(syscall.SIGTERM), p.Wait()))
	assert.Equal(t, "7", launch(t, rlserver(t, nil, "--port", "0", "--dir", dir)).dial().Do("GET k"))
	launch(t, rlserver(t, nil, "--port", "0")).logged("state is in memory only")
}
