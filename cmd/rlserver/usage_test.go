package main

import (
	"encoding/csv"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnExportKeepsEachSubjectAsText(t *testing.T) {
	policies := tempFile(t, "p: {limits: {l: {rule: fixed 9 year, durable: true}, k: {rule: fixed 5 year, per: key, durable: true}}, plans: {pro: {l: fixed 99 year}}}")
	assert.Equal(t, "p (l: fixed 9 year durable, k: fixed 5 year per key durable)\n  plan pro (l: fixed 99 year)\nThe policies are valid.\n", succeed(t, "check", policies))
	server := launch(t, rlserver(t, nil, "--port", "0", "--dir", t.TempDir(), "--policies", policies))
	written := map[string]string{"=1+1": "'=1+1", "'=1+1": "''=1+1", "  @a": "'  @a", "-2": "'-2", "\t": "'\t", "'a": "'a", "a,\"b\"\nc": "a,\"b\"\nc", "\xff": "\xff"}
	var want [][]string
	client := server.dial()
	for subject, text := range written {
		client.Call("RL.CHECK", subject, "p", "2", "PER", "key", "+k", "AT", "4102444800000")
		want = append(want, []string{text, "2100-01-01T00:00:00Z", "2101-01-01T00:00:00Z", "2", "9"})
	}
	export := func(args ...string) string {
		return succeed(t, append([]string{"usage", "--addr", server.addr(), "--policy", "p"}, args...)...)
	}
	rows, err := csv.NewReader(strings.NewReader(export("--limit", "l"))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"subject", "start", "end", "used", "limit"}, rows[0])
	assert.ElementsMatch(t, want, rows[1:])

	assert.Regexp(t, `^subject,start,end,used,limit,per\n(?s:.*),2,5,'\+k\n$`, export("--limit", "k"))
	lines := export("--limit", "l", "--format", "jsonl")
	assert.Contains(t, lines, `{"subject":"=1+1","start":"2100-01-01T00:00:00Z","end":"2101-01-01T00:00:00Z","used":2,"limit":9}`+"\n")
	assert.Contains(t, lines, `"subject_base64":"/w=="`)
	assert.Equal(t, "subject,start,end,used,limit\n", export("--limit", "l", "--previous"))
	assert.Contains(t, fail(t, "usage", "--addr", server.addr(), "--policy", "p", "--limit", "x"), "unknown limit 'x'")
}

func TestAnExportTakesDaysAndASubject(t *testing.T) {
	policies := tempFile(t, "p: {limits: {l: {rule: fixed 9 month, durable: true}, k: {rule: fixed 9 month, per: key, durable: true}}}")
	server := launch(t, rlserver(t, nil, "--port", "0", "--dir", t.TempDir(), "--policies", policies))
	client := server.dial()
	for i, day := range []string{"2100-01-30", "2100-01-31", "2100-02-01", "2100-03-01"} {
		at, err := time.Parse(time.DateOnly, day)
		require.NoError(t, err)
		for _, subject := range []string{"acme", "other"} {
			client.Call("RL.CHECK", subject, "p", strconv.Itoa(i+1), "PER", "key", "k", "AT", strconv.FormatInt(at.UnixMilli(), 10))
		}
	}
	export := []string{"usage", "--addr", server.addr(), "--policy", "p", "--subject", "acme", "--from", "2100-01-31"}
	assert.Equal(t, "subject,start,end,used,limit\nacme,2100-01-01T00:00:00Z,2100-02-01T00:00:00Z,3,9\nacme,2100-02-01T00:00:00Z,2100-03-01T00:00:00Z,3,9\n",
		succeed(t, append(export, "--to", "2100-03-01", "--limit", "l")...))
	assert.Equal(t, "subject,start,end,used,limit\nacme,2100-01-31T00:00:00Z,2100-02-01T00:00:00Z,2,9\n",
		succeed(t, append(export, "--to", "2100-02-01", "--limit", "l", "--by", "day")...))
	assert.Equal(t, "subject,start,end,used,limit,per\n", succeed(t, "usage", "--addr", server.addr(), "--policy", "p", "--limit", "k", "--subject", "nobody"))
	assert.Contains(t, fail(t, append(export, "--to", "1/2/2100", "--limit", "l")...), "1/2/2100")
}
