package client_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]client.Options{
		"OnOutage is required": {Addr: serverAddr},
		"Addr is required":     {OnOutage: client.FailOpen()},
		"cannot be negative":   {Addr: serverAddr, OnOutage: client.FailOpen(), Timeout: -1},
		"invalid share 0":      {Addr: serverAddr, OnOutage: client.FailLocal(0)},
		"invalid share 25":     {Addr: serverAddr, OnOutage: client.FailLocal(25)},
		"invalid share NaN":    {Addr: serverAddr, OnOutage: client.FailLocal(math.NaN())},
	} {
		_, err := client.Connect(t.Context(), o)
		assert.ErrorContains(t, err, want)
	}
}

func TestAUserLogsInOverTLS(t *testing.T) {
	t.Parallel()
	authority, files := tlstest.NewAuthority(t), tlstest.In(t.TempDir())
	authority.Write(files)
	users := writeFile(t, fmt.Sprintf("shop: {password: 'sha256:%x', role: write, prefixes: ['shop:']}", sha256.Sum256([]byte("secret"))))
	s := start(t, "--users", users, "--tls-cert-file", files.Cert, "--tls-key-file", files.Key)
	o := client.Options{
		Addr: s.addr, OnOutage: client.FailOpen(), Timeout: patience,
		Username: "shop", Password: "secret", TLS: authority.Client(nil),
	}
	c := connectWith(t, o)
	assert.False(t, noError(t)(c.Allow(t.Context(), ten.For("shop:1"))).Fallback)
	_, err := c.Allow(t.Context(), ten.For("bank:1"))
	assert.ErrorContains(t, err, "NOPERM")

	o.TLS = tlstest.NewAuthority(t).Client(nil)
	_, err = client.Connect(t.Context(), o)
	assert.ErrorContains(t, err, "certificate")
}

func TestDatabasesAreApart(t *testing.T) {
	t.Parallel()
	s := start(t)
	for db := range 2 {
		c := connectWith(t, client.Options{Addr: s.addr, OnOutage: client.FailClosed(), Timeout: patience, DB: db})
		assert.True(t, noError(t)(c.Allow(t.Context(), ten.For("k").Cost(10))).Allowed)
	}
}

// The server takes 100 ms to refuse a password, which is longer than these calls wait.
func TestAWrongPasswordIsNoOutage(t *testing.T) {
	t.Parallel()
	s := start(t, "--requirepass", "new")
	o := client.Options{Addr: s.addr, OnOutage: client.FailOpen(), Timeout: 50 * time.Millisecond}
	_, err := client.Connect(t.Context(), o)
	assert.ErrorContains(t, err, "NOAUTH")
	o.Password = "old"
	_, err = client.Connect(t.Context(), o)
	assert.ErrorContains(t, err, "WRONGPASS")

	before := start(t, "--requirepass", "old")
	p := startProxy(t, before.addr)
	o.Addr = p.addr()
	c := connectWith(t, o)
	p.forwardTo(s.addr)
	before.kill()
	assert.EventuallyWithT(t, func(collect *assert.CollectT) {
		d, err := c.Allow(t.Context(), ten.For("k"))
		assert.ErrorContains(collect, err, "WRONGPASS")
		assert.False(collect, d.Allowed)
	}, patience, poll, "after the password has changed")
}

func TestAClosedClientDoesNotFailOpen(t *testing.T) {
	c := stranded(t, client.FailOpen())
	require.NoError(t, c.Close())
	_, err := c.Allow(t.Context(), ten.For("k"))
	assert.ErrorContains(t, err, "closed")
}
