package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/client"
)

func serve(t *testing.T, c *client.Client, charge client.Charge) *httptest.ResponseRecorder {
	guard := client.Middleware(func(r *http.Request) (client.Decision, error) { return c.Allow(r.Context(), charge) })
	handler := guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	return w
}

func limitHeaders(w *httptest.ResponseRecorder) (values []string) {
	for _, name := range []string{"RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset", "Retry-After"} {
		values = append(values, w.Header().Get(name))
	}
	return values
}

func TestMiddlewareAnswers(t *testing.T) {
	t.Parallel()
	c, charge := fresh(t), client.TokenBucket(3, 1, 1100*time.Millisecond).For("k").Cost(2).At(noon)

	w := serve(t, c, charge)
	assert.Equal(t, "served", w.Body.String())
	assert.Equal(t, []string{"3", "1", "3", ""}, limitHeaders(w))

	w = serve(t, c, charge)
	assert.Equal(t, http.StatusTooManyRequests, w.Code)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.JSONEq(t, `{"allowed":false,"limit":3,"remaining":1,"wait_ms":1100,"reset_ms":2200}`, w.Body.String())
	assert.Equal(t, []string{"3", "1", "3", "2"}, limitHeaders(w))

	w = serve(t, c, charge.Cost(4))
	assert.JSONEq(t, `{"allowed":false,"limit":3,"remaining":1,"wait_ms":-1,"reset_ms":2200,"error":"the cost exceeds the limit"}`, w.Body.String())
	assert.Equal(t, []string{"3", "1", "3", ""}, limitHeaders(w))

	w = serve(t, c, client.SlidingLog(1, time.Hour).For("k"))
	assert.Equal(t, http.StatusInternalServerError, w.Code)
	assert.Equal(t, "Internal Server Error\n", w.Body.String())
	assert.Equal(t, http.StatusBadRequest, serve(t, c, ten.For(strings.Repeat("k", 5000))).Code)
}

func TestMiddlewareHoldsAQueuedRequest(t *testing.T) {
	t.Parallel()
	const spacing = 50 * time.Millisecond
	c, charge := fresh(t), client.LeakyBucket(2, 1, spacing).For("k").At(noon)
	serve(t, c, charge)
	started := time.Now()
	assert.Equal(t, "served", serve(t, c, charge).Body.String())
	assert.GreaterOrEqual(t, time.Since(started), spacing)
}

func TestMiddlewareInventsNoNumbersDuringAnOutage(t *testing.T) {
	t.Parallel()
	w := serve(t, stranded(t, client.FailOpen()), ten.For("k"))
	assert.Equal(t, "served", w.Body.String())
	assert.Equal(t, []string{"", "", "", ""}, limitHeaders(w))

	w = serve(t, stranded(t, client.FailClosed()), ten.For("k"))
	assert.Equal(t, http.StatusTooManyRequests, w.Code)
	assert.Equal(t, []string{"", "", "", "1"}, limitHeaders(w))
}

func TestMiddlewareGivesTheLaterResetAndTheStandardHeaders(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "--policies", writeFile(t, "p: {limits: {minute: log 1 1m, hour: log 1 1h}}")).addr, client.FailOpen())
	for want, charge := range map[string]client.Charge{
		`3600 "hour";r=0;t=3600;a=0;w=3600 "hour";q=1;w=3600`:       client.Policy("p").For("a"),
		`3600 "default";r=0;t=3600;a=0;w=3600 "default";q=1;w=3600`: client.All(client.SlidingLog(1, time.Minute).For("m"), client.SlidingLog(1, time.Hour).For("h")),
		`2 "default";r=9;t=2;a=9;w=2 "default";q=10;w=20`:           client.TokenBucket(10, 1, 2*time.Second).For("k"),
	} {
		h := serve(t, c, charge.At(noon)).Header()
		assert.Equal(t, want, h.Get("RateLimit-Reset")+" "+h.Get("RateLimit")+" "+h.Get("RateLimit-Policy"))
	}
}

func TestMiddlewareNamesTheLimitThatDenies(t *testing.T) {
	t.Parallel()
	policies := writeFile(t, "p: {limits: {minute: log 5 1m, hour: log 1 1h}}")
	c, charge := connect(t, start(t, "--policies", policies).addr, client.FailOpen()), client.Policy("p").For("a")
	for range 2 { // the second is a denial that is remembered, without headers
		noError(t)(c.Allow(t.Context(), charge))
	}
	for range 2 { // and this second one with them
		assert.Equal(t, `"hour";q=1;w=3600`, serve(t, c, charge).Header().Get("RateLimit-Policy"))
	}
	assert.Equal(t, 2, noError(t)(c.Allow(t.Context(), charge)).Layer)
}
