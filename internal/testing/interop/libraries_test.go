//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each program prints what a library, unmodified, makes of a series of calls.
// Limits are long, so that the outcome does not depend on timing.
func TestLibrariesGiveTheSameResultsAsOnRedis(t *testing.T) {
	for _, c := range []struct{ command, mustShow string }{
		{"node testdata/libraries.js rate-limiter-flexible", "denied"},
		{"node testdata/libraries.js rate-limit-redis", "429"},
		{"node testdata/libraries.js bottleneck", "most at once 2"},
		{"python testdata/libraries.py fixed-window", "False"},
		{"python testdata/libraries.py moving-window", "False"},
		{"python testdata/libraries.py sliding-window-counter", "False"},
		{"python testdata/recipes.py 2", "token_bucket [True, True, True, False, False]"},
		{"python testdata/recipes.py 3", "sliding_log [True, True, True, False, False]"},
		{"/usr/bin/python3 testdata/django_cache.py", "[1, 2, 3]"},
		{"php testdata/libraries.php fixed_window", "yes yes no yes no yes"},
		{"php testdata/libraries.php sliding_window", "yes yes no yes no yes"},
		{"php testdata/libraries.php token_bucket", "yes yes no yes no yes"},
		{"php testdata/libraries.php semaphore", "yes yes no yes"},
		{"ruby testdata/libraries.rb", "429"},
	} {
		t.Run(c.command, func(t *testing.T) {
			awayFromMidnight()
			words := strings.Fields(c.command)
			onRedis := run(t, words[0], append(words[1:], startRedis(t))...)
			assert.Contains(t, onRedis, c.mustShow)
			assert.Equal(t, onRedis, run(t, words[0], append(words[1:], startServer(t))...))
		})
	}
}

// awayFromMidnight keeps a window of a day from ending during a test.
func awayFromMidnight() {
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < time.Minute {
		time.Sleep(left + time.Second)
	}
}

func TestRedisRate(t *testing.T) {
	outcomes := func(port string) (lines []string) {
		client := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:" + port})
		defer func() { assert.NoError(t, client.Close()) }()
		limiter, ctx, limit := redis_rate.NewLimiter(client), t.Context(), redis_rate.PerHour(5)
		note := func(r *redis_rate.Result, err error) {
			require.NoError(t, err)
			lines = append(lines, fmt.Sprint(r.Allowed, r.Remaining, r.RetryAfter.Round(time.Minute), r.ResetAfter.Round(time.Minute)))
		}
		note(limiter.Allow(ctx, "k", limit))
		note(limiter.AllowN(ctx, "k", limit, 2))
		note(limiter.AllowN(ctx, "k", limit, 3))
		note(limiter.AllowAtMost(ctx, "k", limit, 1))
		require.NoError(t, limiter.Reset(ctx, "k"))
		note(limiter.AllowN(ctx, "k", limit, 4))
		return lines
	}
	onRedis := outcomes(startRedis(t))
	assert.Equal(t, "0 0 12m0s 36m0s", onRedis[2])
	assert.Equal(t, onRedis, outcomes(startServer(t)))
}
