package grammar

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/codec"
)

func TestAPackedRuleReadsBackTheSame(t *testing.T) {
	got, err := Rule([]byte("fixed 1 day@Asia/Tokyo")) // and each is read over the last
	require.NoError(t, err)
	for _, text := range []string{
		"token 0.000000001 1/3650d", "token 1e15 1e15", "token 10.5 1.67", "swc 0 1ms", "log 1e6 3650d", "concurrent 5 30s",
		"fixed 1e15 1m fromfirst", "fixed 7 1m", "fixed 9 day", "fixed 9 week:sun@UTC", "fixed 9 month:31@America/Argentina/Buenos_Aires", "fixed 9 year:04-06",
	} {
		want, err := Rule([]byte(text))
		require.NoError(t, err, text)
		in := codec.NewReader(AppendPacked(nil, &want))
		require.NoError(t, ReadPacked(&in, &got), text)
		assert.Equal(t, want, got, text)
		assert.NoError(t, in.Err(), text)
		assert.False(t, in.More(), text)
	}
}
