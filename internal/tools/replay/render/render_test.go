package render

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

func TestALogsTextStaysText(t *testing.T) {
	const subject = "<script>\\u001b[2J\\t\u202e\xff"
	set, err := policy.Parse("test", []byte("p: {limits: {only: log 1 1m}}"))
	require.NoError(t, err)
	log := strings.Repeat(`{"time":1700000000,"\u001buser":"`+subject+`"}`+"\n", 2) + "<script>\x1b[2J\n"
	report, err := replay.Run(strings.NewReader(log), set.All()[0], replay.Options{Top: 1, Compare: true})
	require.NoError(t, err)

	for want, write := range map[string]func(io.Writer, *replay.Report) error{
		`<script>\x1b[2J\t\u202e\xff  2`:                 Text,
		`<code>&lt;script&gt;\x1b[2J\t\u202e\xff</code>`: HTML,
		`"\u003cscript\u003e\\x1b[2J\\t\\u202e\\xff"`:    JSON,
	} {
		var out strings.Builder
		require.NoError(t, write(&out, report))
		assert.Contains(t, out.String(), want)
		for _, raw := range []string{"\x1b", "\u202e", "\xff"} {
			assert.NotContains(t, out.String(), raw)
		}
	}
}

func TestNoOutputHasASecret(t *testing.T) {
	const key = "k-93f1c07a"
	set, err := policy.Parse("test", []byte(`p:
  subject_header: Authorization
  limits: {only: log 9 1m, each: {rule: log 9 1m, per: key}}
  overrides: {Bearer `+key+`: {only: log 1 1m}}`))
	require.NoError(t, err)
	log := "time,user,path,k\n" + strings.Repeat("1700000000,bearer KEY,/keys/KEY?other=KEY,KEY\n", 3) + "bearer KEY\nKEY,KEY,,\n"
	options := replay.Options{Top: 1, Compare: true, Log: requestlog.Options{Pers: map[string]string{"key": "k"}}}
	report, err := replay.Run(strings.NewReader(strings.ReplaceAll(log, "KEY", key)), set.All()[0], options)
	require.NoError(t, err)
	assert.EqualValues(t, 2, report.Denied)
	assert.EqualValues(t, 2, report.Log.Unreadable.Count)

	for _, write := range []func(io.Writer, *replay.Report) error{Text, HTML, JSON} {
		var out strings.Builder
		require.NoError(t, write(&out, report))
		assert.NotContains(t, out.String(), key)
		assert.Contains(t, out.String(), string(fingerprint.Of([]byte("Bearer "+key))))
	}
	for _, refused := range []string{"at noon " + key, `{"who":"` + key + `"}`, "time,user\nnoon," + key, "time,user\n" + key} {
		_, err := replay.Run(strings.NewReader(refused), set.All()[0], replay.Options{})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), key)
	}
}

func TestSharesDoNotRoundToNoneOrAll(t *testing.T) {
	for part, want := range map[int64]string{0: "0%", 1: "<0.1%", 1234: "12.3%", 9990: "99.9%", 9998: ">99.9%", 9999: ">99.9%", 10_000: "100%"} {
		assert.Equal(t, want, share(part, 10_000))
	}
}

func TestEveryOutputSaysHowTheLogWasRead(t *testing.T) {
	set, err := policy.Parse("test", []byte(`p: {limits: {only: log 9 1m}, costs: {/a: 2}}`))
	require.NoError(t, err)
	log := "\n" + `web-1 | 10.0.0.1 - - [14/Nov/2023:23:13:20 +0100] "GET /a HTTP/1.1" 200 5`
	report, err := replay.Run(strings.NewReader(log), set.All()[0], replay.Options{})
	require.NoError(t, err)

	for want, write := range map[string]func(io.Writer, *replay.Report) error{
		"Read in the combined format, inside Compose's prefix, with the time from 'time', the subject from 'address', " +
			"the method from 'request', the path from 'request' and the cost from the policy.\n" +
			"The first request, on line 2, has time 2023-11-14 22:13:20 UTC, subject 10.0.0.1 (anonymous), method GET, path /a, cost 2.\n": Text,
		`<th scope="row">path</th><td>&#39;request&#39;</td><td><code>/a</code></td>`: HTML,
		`"path": "/a",` + "\n" + `    "cost": 2`:                                      JSON,
	} {
		var out strings.Builder
		require.NoError(t, write(&out, report))
		assert.Contains(t, out.String(), want)
		assert.Contains(t, out.String(), "The only client address is 10.0.0.1")
	}
}

func TestOneDenialAmongAMillionRequestsShowsInBothCharts(t *testing.T) {
	line := replay.Timeline{StepMs: 1000, Points: []replay.Point{{Allowed: 500_000}, {Allowed: 500_000, Denied: 2, DeniedByBan: 1}}}
	requests, denials := requestChart(line), denialChart(line)
	assert.Len(t, requests.Columns[0].Bars, 1)
	assert.Equal(t, []timeBar{{"allowed", 500_000, "16.67%", "83.33%"}, {"denied", 1, "14.17%", "2.50%"}, {"banned", 1, "11.67%", "2.50%"}}, requests.Columns[1].Bars)
	assert.Equal(t, []timeBar{{"denied", 1, "50.00%", "50.00%"}, {"banned", 1, "0.00%", "50.00%"}}, denials.Columns[1].Bars)
}
