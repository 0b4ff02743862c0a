package main

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/server"
)

func TestWorkersKeepToTheLimitsAndPauseAfterA429(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	limits := server.New(server.Config{PoliciesFile: "policies.yaml", Logger: slog.New(slog.DiscardHandler)})
	stopped := make(chan error)
	go func() { stopped <- limits.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	limiter, err := client.Connect(t.Context(), client.Options{Addr: listener.Addr().String(), OnOutage: client.FailClosed(), Timeout: time.Minute})
	require.NoError(t, err)
	defer func() { assert.NoError(t, limiter.Close()) }()

	var calls, inFlight atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer inFlight.Add(-1)
		assert.LessOrEqual(t, inFlight.Add(1), int64(5))
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		time.Sleep(5 * time.Millisecond)
		w.Header().Set("X-Used-Tokens", "100")
		_, _ = io.Copy(w, r.Body)
	}))
	defer provider.Close()

	began := time.Now()
	var jobs sync.WaitGroup
	for i := range 50 { // whose estimates come to more than a minute's tokens
		jobs.Go(func() {
			answer, err := worker{limiter, provider.URL}.complete(t.Context(), fmt.Sprint("tenant", i%3), fmt.Sprint(i))
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), answer)
		})
	}
	jobs.Wait()
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
	left, err := limiter.Peek(t.Context(), account.Unit("tokens", 39_000))
	require.NoError(t, err)
	assert.Equal(t, []int64{51, 35_000}, []int64{calls.Load(), left.Remaining})
}
