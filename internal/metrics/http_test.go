package metrics

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func scrape(t *testing.T, handler http.Handler, target string, header http.Header) *httptest.ResponseRecorder {
	reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	request.Header = header
	handler.ServeHTTP(reply, request)
	return reply
}

func readBody(t *testing.T, reply *httptest.ResponseRecorder) string {
	if reply.Header().Get("Content-Encoding") == "" {
		return reply.Body.String()
	}
	reader, err := gzip.NewReader(reply.Body)
	require.NoError(t, err)
	body, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(body)
}

func TestRepliesAreThoseOfPromhttp(t *testing.T) {
	const target = "/?name[]=rlserver_keys&name[]=go_info"
	registry := Registry(func(s *Scrape) { s.Gauge("keys", "Keys.", 3) })
	reference := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	for _, accept := range []string{
		"", "*/*", "text/html", "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.4",
		"application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited",
	} {
		for _, encoding := range []string{"", "gzip", "br, gzip;q=0.5", "gzip; q=0", "identity", "deflate"} {
			header := http.Header{"Accept": {accept}, "Accept-Encoding": {encoding}}
			want, got := scrape(t, reference, target, header), scrape(t, registry, target, header)
			assert.Equal(t, want.Header().Get("Content-Type"), got.Header().Get("Content-Type"), header)
			assert.Equal(t, want.Header().Get("Content-Encoding"), got.Header().Get("Content-Encoding"), header)
			assert.Equal(t, readBody(t, want), readBody(t, got), header)
		}
	}
	assert.Contains(t, scrape(t, registry, "/", nil).Body.String(), "\ngo_goroutines ")
}

func TestANinthScrapeAtOnceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		slow := Registry(func(*Scrape) { <-release })
		for range maxScrapes {
			go func() { assert.Equal(t, 200, scrape(t, slow, "/", nil).Code) }()
		}
		synctest.Wait()
		assert.Equal(t, 503, scrape(t, slow, "/", nil).Code)
		close(release)
		synctest.Wait()
		assert.Equal(t, 200, scrape(t, slow, "/", nil).Code)
	})
}
