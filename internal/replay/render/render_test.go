package render

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/replay"
)

func TestALogsTextStaysText(t *testing.T) {
	const subject = "<script>\\u001b[2J\\t\u202e\xff"
	set, err := policy.Parse("test", []byte("p: {limits: {only: log 1 1m}}"))
	require.NoError(t, err)
	log := strings.Repeat(`{"time":1700000000,"\u001b.user":"`+subject+`"}`+"\n", 2) + "<script>\x1b[2J\n"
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

func TestSharesDoNotRoundToNoneOrAll(t *testing.T) {
	for part, want := range map[int64]string{0: "0%", 1: "<0.1%", 1234: "12.3%", 9999: ">99.9%", 10_000: "100%"} {
		assert.Equal(t, want, share(part, 10_000))
	}
}
