package main

import (
	"errors"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// How much a crash may lose is tested in package persist, where the test keeps the time.
func TestKillNineKeepsWholeCommands(t *testing.T) {
	const pairs resptest.Pairs = 3000
	dir, charges := t.TempDir(), 0
	p := launch(t, rlserver(t, nil, "--port", "0", "--dir", dir))
	pairs.Create(p.dial())
	for round := range 6 {
		admin, busy := p.dial(), p.dial()
		before := pairs.FirstCharges(t, admin)
		var load sync.WaitGroup
		load.Go(func() { pairs.Churn(busy) })
		isCharged := func() bool { return pairs.FirstCharges(t, admin) > before }
		require.Eventually(t, isCharged, time.Minute, time.Millisecond, "a charge for SAVE to keep")
		// The sleeps only vary where the kill lands.
		time.Sleep(100 * time.Millisecond)
		require.Equal(t, "OK", admin.Do("SAVE"))
		time.Sleep(150 * time.Millisecond)
		if round%2 == 1 {
			admin.Do("BGSAVE")
		}
		time.Sleep(time.Duration(round) * 3 * time.Millisecond)
		require.NoError(t, p.Process.Kill())
		load.Wait()
		assert.Error(t, p.Wait())

		p = launch(t, rlserver(t, nil, "--port", "0", "--dir", dir))
		charges = pairs.RequireWhole(t, p.dial())
	}
	assert.Positive(t, charges)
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
