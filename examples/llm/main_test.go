package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/server"
)

func startService(t *testing.T) *service {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	limits := server.New(server.Config{PoliciesFile: "policies.yaml", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	stopped := make(chan error)
	go func() { stopped <- limits.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	limiter, err := connect(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, limiter.Close()) })
	return &service{limiter: limiter, generate: parrot}
}

func TestCustomersAreBilledWhatTheyUse(t *testing.T) {
	s := startService(t)
	send := func(handler http.Handler, method, path, key, body string) *httptest.ResponseRecorder {
		request, response := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+key)
		handler.ServeHTTP(response, request)
		return response
	}
	complete := func(key string, maxTokens int) *httptest.ResponseRecorder {
		return send(s.public(), "POST", "/v1/complete", key, fmt.Sprintf(`{"prompt": "one two three", "max_tokens": %d}`, maxTokens))
	}

	for range 3 { // each reserves most of a minute's tokens, and gets them back
		assert.JSONEq(t, `{"text": "one two three", "tokens": 6}`, complete("sk-acme-1", 25_000).Body.String())
	}
	assert.Equal(t, 400, complete("sk-acme-2", 40_000).Code)
	assert.Equal(t, 200, send(s.office(), "PUT", "/customers/acme/plan/pro", "", "").Code)
	assert.Equal(t, 200, complete("sk-acme-2", 40_000).Code)

	// While the model works, the same customer calls again, until the free plan's two streams are taken.
	var statuses []int
	s.generate = func(context.Context, []string, int) ([]string, error) {
		inner := complete("sk-globex-1", 100).Code
		statuses = append(statuses, inner)
		return nil, errors.New("the model is down")
	}
	complete("sk-globex-1", 100)
	assert.Equal(t, []int{429, 500}, statuses)
	s.generate = parrot
	assert.Equal(t, 200, complete("sk-globex-1", 1).Code)

	tokens := map[string]int64{}
	for _, path := range []string{"/invoices?closed", "/invoices"} { // a month may have ended meanwhile
		var invoices map[string][]invoice
		require.NoError(t, json.Unmarshal(send(s.office(), "GET", path, "", "").Body.Bytes(), &invoices))
		for customer, periods := range invoices {
			for _, period := range periods {
				tokens[customer] += period.Tokens
				assert.EqualValues(t, 1, period.Cents)
			}
		}
	}
	assert.Equal(t, map[string]int64{"acme": 24, "globex": 4}, tokens)
}

func TestEveryClosedPeriodOfACustomerIsInvoiced(t *testing.T) {
	s := startService(t)
	acme, today := llm.For("acme"), time.Now().UTC()
	startCycle := func(daysAgo int) {
		require.NoError(t, s.limiter.Assign(t.Context(), acme, client.Assignment{Cycle: today.AddDate(0, 0, -daysAgo).Day()}))
	}
	startCycle(10)
	for _, daysAgo := range []int{15, 5} {
		hold, err := s.limiter.Hold(t.Context(), acme.Per("key", "k").Unit("tokens", 100).At(today.AddDate(0, 0, -daysAgo)))
		require.NoError(t, err)
		require.True(t, hold.Allowed)
	}
	startCycle(2)

	response := httptest.NewRecorder()
	s.office().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "GET", "/invoices?closed", nil))
	var invoices map[string][]invoice
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &invoices))
	assert.Len(t, invoices["acme"], 2)
}
