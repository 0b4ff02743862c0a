package requestlog

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	trustNone = []netip.Prefix{}
	trustSome = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.200/32")}
)

// clientsOf returns the subjects of a log's requests, between spaces.
func clientsOf(t *testing.T, log string, options Options) string {
	t.Helper()
	requests, summary, err := readAll(log, options)
	require.NoError(t, err, log)
	assert.Zero(t, summary.Unreadable, log)
	for i, request := range requests {
		requests[i] = strings.TrimPrefix(strings.Fields(request)[1], "@")
	}
	return strings.Join(requests, " ")
}

func combinedFrom(starts ...string) (log string) {
	for _, start := range starts {
		log += start + ` - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5` + "\n"
	}
	return log
}

func TestAnAddressIsReadHoweverItIsWritten(t *testing.T) {
	for want, values := range map[string][]string{
		"203.0.113.1": {
			`"203.0.113.1"`, `'203.0.113.1'`, `\"203.0.113.1\"`, `["203.0.113.1"]`, "/203.0.113.1:80", "203.0.113.1,",
			"::ffff:203.0.113.1:80", "[::ffff:203.0.113.1]:80", "64:ff9b::cb00:7101", "unknown, 203.0.113.1",
		},
		"2001:db8::/64":     {"2001:db8::a:b:c:d:4121", "2001:db8::1", "2001:db8::1:80", `"[2001:db8::1]:80"`, "2001:db8:0:0:a:b:c:d:80"},
		"2001:db8:0:a::/64": {"2001:db8:0:a:b:c:d:4121", "2001:db8::a:b:c:d:e"},
		"2600::/64":         {"2600::1:51234", "2600::a:b:c:d:4121"},
		"2600:0:0:a::/64":   {"2600::a:b:c:d:4121"},
	} {
		var log strings.Builder
		for _, value := range values {
			quoted, _ := json.Marshal(value)
			fmt.Fprintf(&log, `{"ts":1700000000,"ip":%s}`+"\n", quoted)
		}
		assert.Equal(t, strings.TrimSpace(strings.Repeat(want+" ", len(values))), clientsOf(t, log.String(), Options{}))
	}
}

func TestASubjectThatIsAConnectionIsItsClient(t *testing.T) {
	for subject, want := range map[string]string{
		"2001:db8:1:2:3:4:5:6:50001": "2001:db8:1:2::/64", "2001:db8::6:50001": "2001:db8::/64",
		"[2001:db8::6]:80": "2001:db8::/64", "::ffff:203.0.113.1:80": "203.0.113.1", "203.0.113.1:80": "203.0.113.1",
		"2001:db8::6:80": "2001:db8::6:80", "203.0.113.1:123456": "203.0.113.1:123456", "tenant:80": "tenant:80",
	} {
		assert.Equal(t, want, clientsOf(t, `{"ts":1700000000,"client":"`+subject+`"}`, Options{}))
	}
}

func TestACDNThatNamesItsClientIsNotTheClient(t *testing.T) {
	for _, header := range []string{"true_client_ip", "http_true_client_ip", "Fastly-Client-IP", "http_x_azure_clientip"} {
		log := `{"ts":1700000000,"remote_addr":"192.0.2.200","` + header + `":"203.0.113.1"}`
		assert.Equal(t, "203.0.113.1", clientsOf(t, log, Options{TrustedProxies: trustSome}), log)
		_, _, err := readAll(log, Options{})
		assert.ErrorContains(t, err, "with --trusted-proxies", log)
	}
}

func TestTrustedHopsArePassedOverInEveryLayout(t *testing.T) {
	const hops = "198.51.100.9, 203.0.113.1, 192.0.2.200"
	for _, log := range []string{
		combinedFrom(hops),
		combinedFrom(hops + " 10.0.0.1"),
		combinedFrom("10.0.0.1 " + hops),
		combinedFrom("10.0.0.1 (" + hops + ")"),
		strings.TrimSpace(combinedFrom("10.0.0.1")) + ` "-" "curl" rt=1 xff="` + hops + `"`,
		combinedFrom(`"` + hops + `" 10.0.0.1`),
		strings.TrimSpace(combinedFrom("10.0.0.1")) + ` "-" "curl" "` + hops + `"`,
		"#Fields: date time c-ip X-Forwarded-For\n2023-11-14 22:13:20 10.0.0.1 " + strings.ReplaceAll(hops, " ", "+"),
		`{"ts":1700000000,"remote_addr":"10.0.0.1","http_x_forwarded_for":"` + hops + `"}`,
		`{"ts":1700000000,"ip":"10.0.0.1","headers":{"X-Forwarded-For":["198.51.100.9","203.0.113.1, 192.0.2.200"]}}`,
		`{"ts":1700000000,"ip":"10.0.0.1","http_forwarded":"for=\"203.0.113.1:80\";proto=https, for=192.0.2.200"}`,
	} {
		assert.Equal(t, "203.0.113.1", clientsOf(t, log, Options{TrustedProxies: trustSome}), log)
		_, _, err := readAll(log, Options{})
		assert.ErrorContains(t, err, "with --trusted-proxies", log)
	}
}

func TestAHeaderIsBelievedOnlyFromATrustedHop(t *testing.T) {
	log := "time,ip,xff\n1700000000,203.0.113.1,198.51.100.9\n1700000000,10.0.0.1,unknown\n1700000000,10.0.0.1,10.0.0.2\n"
	assert.Equal(t, "203.0.113.1 10.0.0.1 10.0.0.2", clientsOf(t, log, Options{TrustedProxies: trustSome}))
	assert.Equal(t, "203.0.113.1 10.0.0.1 10.0.0.1", clientsOf(t, log, Options{TrustedProxies: trustNone}))
	assert.Equal(t, "198.51.100.9 unknown 10.0.0.2", clientsOf(t, log, Options{Subject: "xff"}))

	log = strings.TrimSpace(combinedFrom("10.0.0.1")) + ` "-" "curl" upstream="198.51.100.9:80"`
	assert.Equal(t, "10.0.0.1", clientsOf(t, log, Options{TrustedProxies: trustSome}))
}

func TestTwoAddressesAreToldApartOnlyByProof(t *testing.T) {
	bothPublic := combinedFrom("203.0.113.1 192.0.2.200", "203.0.113.2 192.0.2.200")
	for _, c := range []struct {
		log     string
		options Options
		want    string
	}{
		{combinedFrom("10.0.0.1 203.0.113.1", "10.0.0.2 203.0.113.1"), Options{}, "203.0.113.1 203.0.113.1"},
		{combinedFrom("10.0.0.9 10.0.0.1", "203.0.113.1 10.0.0.2"), Options{}, "10.0.0.9 203.0.113.1"},
		{combinedFrom("203.0.113.1 192.0.2.200", "- 203.0.113.2"), Options{}, "203.0.113.1 203.0.113.2"},
		{combinedFrom("unknown 203.0.113.1"), Options{}, "203.0.113.1"},
		{bothPublic, Options{TrustedProxies: trustSome}, "203.0.113.1 203.0.113.2"},
		{bothPublic, Options{Address: "forwarded_for"}, "203.0.113.1 203.0.113.2"},
		{bothPublic, Options{Address: "address"}, "192.0.2.200 192.0.2.200"},
	} {
		assert.Equal(t, c.want, clientsOf(t, c.log, c.options), c.log)
	}
	for _, log := range []string{bothPublic, combinedFrom("10.0.0.1 10.0.0.2")} {
		_, _, err := readAll(log, Options{})
		assert.ErrorContains(t, err, "--address forwarded_for if it is the first", log)
	}
}

func TestAVisitorsJunkInTheHeaderDoesNotMakeTheProxyTheClient(t *testing.T) {
	requests, summary, err := readAll(combinedFrom("203.0.113.1 10.0.0.1", "junk 10.0.0.1", "203.0.113.1 10.0.0.2"), Options{})
	require.NoError(t, err)
	assert.Equal(t, slices.Repeat([]string{"1700000000000000 @203.0.113.1 GET /a"}, 2), requests)
	assert.EqualValues(t, 1, summary.Unreadable.Count)
}

func TestAFieldAboutSomethingElseIsNotTaken(t *testing.T) {
	for log, want := range map[string]string{
		`{"when":1700000000,"ip":"::1","account":{"created_at":1600000000}}`:       "choose it with --time",
		`{"when":1700000000,"ip":"::1","request":{"headers":{"date":1600000000}}}`: "choose it with --time",
		`{"ts":1700000000,"who":"::1","upstream":{"address":"10.0.0.1"}}`:          "choose it with --subject",
		`{"ts":1700000000,"who":"::1","server":{"ip":"10.0.0.1"}}`:                 "choose it with --subject",
		`{"request_date":1700000000,"ip":"::1","created_at":1600000000}`:           "any of 'created_at', 'request_date':",
		`{"when":1700000000,"ip":"::1","meta":{"created_at":1600000000}}`:          "any of 'meta.created_at', 'when':",
		`{"req":{"receivedAt":1700000000},"ip":"::1","created_at":1600000000}`:     "any of 'created_at', 'req.receivedAt':",
		"user,created_at,called_at,updated_at\n":                                   "any of 'created_at', 'called_at':",
	} {
		_, _, err := readAll(log, Options{})
		assert.ErrorContains(t, err, want, log)
	}
	for _, log := range []string{
		`{"@timestamp":1700000000,"source":{"ip":"192.0.2.1"},"host":{"ip":"10.0.0.1"},"log":{"file":{"path":"/var/log"}}}`,
		`{"ts":1700000000,"ip":"192.0.2.1","route":{"created_at":1600000000,"path":"/v1"},"auth":{"method":"jwt"}}`,
		"ip,created_at,updated_at\n192.0.2.1,1700000000,1700000009",
		"ip,created_at,response_time,time_zone\n192.0.2.1,1700000000,0.2,UTC",
		"ip,date_utc,time_utc\n192.0.2.1,2023-11-14,22:13:20",
		"ip,date,time\n192.0.2.1,2023-11-14,2023-11-14T22:13:20Z",
		"#Fields: date-local time-local date time c-ip\n2023-11-14 23:13:20 2023-11-14 22:13:20 \"192.0.2.1\"",
	} {
		requests, _, err := readAll(log, Options{})
		require.NoError(t, err, log)
		assert.Equal(t, []string{"1700000000000000 @192.0.2.1"}, requests, log)
	}
}
