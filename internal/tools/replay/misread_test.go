package replay

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

func TestLogsThatInviteAWrongGuess(t *testing.T) {
	cdn := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	for _, c := range []struct {
		file, more       string
		trusted          []netip.Prefix
		subjects, denied int64
	}{
		{file: "kong.jsonl", subjects: 1},
		{file: "kong-no-service.jsonl", subjects: 1},
		{file: "two-addresses.log", subjects: 1, denied: 3},
		{file: "cdn-hop.log", trusted: cdn, subjects: 6},
		{file: "ipv6-port.csv", subjects: 1, denied: 3},
		{file: "quoted-address.log", subjects: 1, denied: 3},
		{file: "quoted-address.log", more: "exempt: [203.0.113.0/24]", subjects: 1},
		{file: "iis-local.log", subjects: 1, denied: 3},
	} {
		log, err := os.ReadFile(filepath.Join("testdata", c.file))
		require.NoError(t, err)
		options := Options{Log: requestlog.Options{TrustedProxies: c.trusted}}
		r, err := Run(strings.NewReader(string(log)), policyOf(t, "limits: {m: log 3 1m}, "+c.more), options)
		require.NoError(t, err, c.file)
		assert.Equal(t, []int64{6, c.subjects, c.denied}, []int64{r.Requests, r.Subjects, r.Denied}, c.file)
		assert.Equal(t, c.file == "iis-local.log", r.Log.AssumedUTC, c.file)
		assert.Empty(t, r.Warnings, c.file)
	}
}

func TestAURLWithNoSchemeHasItsCost(t *testing.T) {
	log := strings.NewReader("time,user,method,url\n1700000000,ann,POST,www.example.com/search?q=1\n")
	r, err := Run(log, policyOf(t, searchCostsMore), Options{})
	require.NoError(t, err)
	assert.EqualValues(t, "10", r.First.Cost)
}

func TestThePolicysAddressHeaderIsRead(t *testing.T) {
	log := strings.NewReader("time,remote_addr,http_true_client_ip\n1700000000,192.0.2.1,203.0.113.1\n")
	r, err := Run(log, policyOf(t, "limits: {m: log 3 1m}, address_header: True-Client-IP"), Options{})
	require.NoError(t, err)
	assert.EqualValues(t, "203.0.113.1", r.First.Subject)
}
