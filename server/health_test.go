package server

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestTheHealthPortHasNoOtherRouteAndAnswersWhenTheServerIsFull(t *testing.T) {
	health := listen(t)
	s := startWith(t, func(c *Config) { c.HealthHTTP, c.MaxClients, c.MaxConnections = health, 1, 1 })
	require.Equal(t, "PONG", s.dial().Do("PING"))
	for path, status := range map[string]int{"/healthz": 200, "/readyz": 200, "/settledz": 200, "/metrics": 404, "/v1/auth/p": 404, "/": 404} {
		probe := resptest.Dial(t, health.Addr().String())
		probe.Send("GET " + path + " HTTP/1.1\r\nHost: pod\r\n\r\n")
		assert.Contains(t, probe.Rest(), http.StatusText(status)+"\r\n", path)
	}
}

func TestSilentConnectionsDoNotKeepAProbeFromTheHealthPort(t *testing.T) {
	health := listen(t)
	startWith(t, func(c *Config) { c.HealthHTTP = health })
	oldest := resptest.Dial(t, health.Addr().String())
	for range 3 * maxHealthClients {
		resptest.Dial(t, health.Addr().String())
	}
	probe := resptest.Dial(t, health.Addr().String())
	probe.Send("GET /healthz HTTP/1.1\r\nHost: pod\r\n\r\n")
	assert.Contains(t, probe.Rest(), "200 OK\r\n")

	oldest.Send("GET /healthz HTTP/1.1\r\nHost: pod\r\n\r\n")
	reply, _ := io.ReadAll(oldest.Conn)
	assert.Empty(t, reply, "it was closed to make room")
}
