package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHoardingClientsKeepTheProcessWithinTheSizingTable(t *testing.T) {
	const tableKB = (64*5/4 + 48 + 2*128) << 10
	p := launchWithLimit(t, fmt.Sprint("-d ", 2*tableKB), "--port", "0", "--maxmemory", "64mb")
	client, name := p.dial(), strings.Repeat("x", 4000)
	client.Repeat(20_000, "RL.FIXED %d"+name+" 5 1h")
	for range 24 {
		hoarder := p.dial()
		hoarder.Do("MULTI")
		hoarder.Repeat(5000, "GET %d"+name)
	}
	assert.Positive(t, p.dial().Repeat(20_000, "SUBSCRIBE %d"+name)["OOM"])
	assert.Regexp(t, `^1 5 4 `, client.Do("RL.FIXED k 5 1h"))

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	require.NoError(t, err)
	peakKB, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	require.NoError(t, err)
	assert.Less(t, peakKB, tableKB)
}
