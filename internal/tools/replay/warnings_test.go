package replay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

const searchCostsMore = `limits: {hour: log 25 1h}, costs: {"POST /search": 10}`

func TestEverySampleGivesTheSameFiguresAndNoWarning(t *testing.T) {
	files, err := filepath.Glob("requestlog/testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		log, err := os.ReadFile(file)
		require.NoError(t, err)
		r, err := Run(strings.NewReader(string(log)), policyOf(t, searchCostsMore), Options{})
		require.NoError(t, err, file)
		assert.Equal(t, Tally{Requests: 12, Denied: 3, Subjects: 4, SubjectsAffected: 2}, r.Tally, file)
		assert.Empty(t, r.Warnings, file)
	}
}

func TestWarningsOfAMisread(t *testing.T) {
	combined := func(start, request, forwardedFor string) string {
		return start + ` - - [14/Nov/2023:22:13:20 +0000] "` + request + ` HTTP/1.1" 200 5 "-" "curl" "` + forwardedFor + `"` + "\n"
	}
	search := func(start, forwardedFor string) string { return combined(start, "POST /search", forwardedFor) }
	for _, c := range []struct{ log, address, want string }{
		{search("10.0.0.1", "-") + search("10.0.0.1", "-"), "", "10.0.0.1, which is private and may be a proxy's. If the log has"},
		{search("::1", "-"), "", "::/64, which is private"},
		{search("100.64.0.1", "-"), "", "100.64.0.1, which is private"},
		{search("198.51.100.1", "192.0.2.1") + search("192.0.2.2", "-"), "", "1 of 2 requests came through a hop"},
		{search("3405803777", "-"), "", "Most values of 'address' are no IP address"},
		{combined("192.0.2.1", "POST /api/search", "-"), "", "No request matched any cost"},
		{"time,user\n1700000000,ann\n", "", "No request matched any cost"},
		{search("proxy-1 | 192.0.2.1", "-") + search("app-1 | 192.0.2.1", "-"), "", "requests of proxy and app"},

		{search("10.0.0.1", "10.0.0.2, 192.0.2.1"), "forwarded_for", ""},
		{search("10.0.0.1", "192.0.2.1"), "forwarded_for", ""},
		{search("10.0.0.1", "-") + search("10.0.0.2", "-"), "", ""},
		{search("192.0.2.1", "192.0.2.1, 10.0.0.1"), "", ""},
		{search("app-1 | 192.0.2.1", "-") + search("app-2 | 192.0.2.1", "-"), "", ""},
	} {
		r, err := Run(strings.NewReader(c.log), policyOf(t, searchCostsMore), Options{Log: requestlog.Options{Address: c.address}})
		require.NoError(t, err, c.log)
		if c.want == "" {
			assert.Empty(t, r.Warnings, c.log)
		} else if assert.Len(t, r.Warnings, 1, c.log) {
			assert.Contains(t, r.Warnings[0], c.want)
		}
	}
}

func TestACostThatChangesNoPriceStillMatches(t *testing.T) {
	for costs, warnings := range map[string]int{`{"/items": 1, "/search": 10}`: 0, `{"/items": 0}`: 0, `{"/search": 10}`: 1, `{"POST /items": 1}`: 1} {
		r, err := Run(strings.NewReader("time,user,request\n1700000000,ann,GET https://shop/items?a\n"), policyOf(t, "limits: {hour: log 25 1h}, costs: "+costs), Options{})
		require.NoError(t, err, costs)
		assert.Len(t, r.Warnings, warnings, costs)
	}
}
