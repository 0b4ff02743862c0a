package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
)

func scrape(t *testing.T, handler http.Handler) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	return reply
}

func TestEachKindOfMetric(t *testing.T) {
	c := Collector(func(s Scrape) {
		s.Counter("calls", "Calls.", 2, Label{"z", "1"}, Label{"a", `"y"`})
		s.Gauge("keys", "Keys.", 1.5)
		s.Counter("calls", "Calls.", 3, Label{"a", `"x"`})
		s.Flag("ready", "Ready.", true)
	})
	assert.NoError(t, testutil.CollectAndCompare(c, strings.NewReader(`
		# HELP rlserver_calls_total Calls.
		# TYPE rlserver_calls_total counter
		rlserver_calls_total{a="\"x\""} 3
		rlserver_calls_total{a="\"y\"",z="1"} 2
		# HELP rlserver_keys Keys.
		# TYPE rlserver_keys gauge
		rlserver_keys 1.5
		# HELP rlserver_ready Ready.
		# TYPE rlserver_ready gauge
		rlserver_ready 1
	`)))
	assert.Contains(t, scrape(t, c.Handler()).Body.String(), "\ngo_goroutines ")
}

func TestANinthScrapeAtOnceIsRefused(t *testing.T) {
	began, release := make(chan struct{}, maxScrapes+1), make(chan struct{})
	slow := Collector(func(Scrape) { began <- struct{}{}; <-release }).Handler()
	var scrapes sync.WaitGroup
	for range maxScrapes {
		scrapes.Go(func() { assert.Equal(t, 200, scrape(t, slow).Code) })
		<-began
	}
	assert.Equal(t, 503, scrape(t, slow).Code)
	close(release)
	scrapes.Wait()
	assert.Equal(t, 200, scrape(t, slow).Code)
}
