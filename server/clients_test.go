package server

import (
	"testing"

	redigo "github.com/gomodule/redigo/redis"
	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var firstOfTen = []int64{1, 10, 9, 0, 1000}

func TestGoRedis(t *testing.T) {
	for _, options := range []goredis.Options{{}, {Protocol: 2, DB: 3, ClientName: "web"}} {
		options.Addr = start(t).addr
		client, ctx := goredis.NewClient(&options), t.Context()
		defer func() { assert.NoError(t, client.Close()) }()

		decision, err := client.Do(ctx, "RL.TOKEN", "k", 10.0, 1, 1).Int64Slice()
		require.NoError(t, err)
		assert.Equal(t, firstOfTen, decision)

		pipeline := client.Pipeline()
		remaining, keys := pipeline.Do(ctx, "RL.TOKEN", "k", 10, 1.0/3), pipeline.Keys(ctx, "*")
		_, err = pipeline.Exec(ctx)
		require.NoError(t, err)
		decision, _ = remaining.Int64Slice()
		assert.Equal(t, []int64{1, 10, 8, 0, 6000}, decision)
		assert.Equal(t, []string{"k"}, keys.Val())

		commands, err := client.Command(ctx).Result()
		require.NoError(t, err)
		assert.EqualValues(t, 1, commands["rl.token"].FirstKeyPos)
		info, err := client.ClientInfo(ctx).Result()
		require.NoError(t, err)
		assert.Equal(t, options.DB, info.DB)
		assert.ErrorIs(t, client.Do(ctx, "RL.INFO", "absent").Err(), goredis.Nil)
	}
}

func TestRueidis(t *testing.T) {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{start(t).addr}})
	require.NoError(t, err)
	defer client.Close()

	decision, err := client.Do(t.Context(), client.B().Arbitrary("RL.TOKEN").Keys("k").Args("10", "1").Build()).AsIntSlice()
	require.NoError(t, err)
	assert.Equal(t, firstOfTen, decision)
}

func TestRedigo(t *testing.T) {
	client, err := redigo.DialContext(t.Context(), "tcp", start(t).addr)
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Close()) }()

	decision, err := redigo.Int64s(client.Do("RL.TOKEN", "k", 10, 1.0, 1))
	require.NoError(t, err)
	assert.Equal(t, firstOfTen, decision)
}
