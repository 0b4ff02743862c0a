package command

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/shards"
)

// What clients see of the commands is tested over real sockets, in package server. These
// tests are of what only a session's caller can see.

// testService has the example policies, and a clock that moves without allocating.
type testService struct {
	*Service
	now algorithms.Micros
}

func newTestService(t require.TestingT) *testService {
	s, logger := &testService{now: 1_800_000_000 * algorithms.Second}, slog.New(slog.DiscardHandler)
	set, err := policy.Load("../../../examples/policies.yaml")
	require.NoError(t, err)
	users, err := access.Load("", "")
	require.NoError(t, err)
	policies, gate := new(atomic.Pointer[policy.Set]), new(access.Gate)
	policies.Store(set)
	gate.SetUsers(users)
	s.Service = NewService(Options{
		Engine: engine.New(engine.Options{
			Store: shards.New(shards.Options{NewObject: compat.NewObject}), Policies: policies,
			Now: func() algorithms.Micros { return s.now },
		}),
		Gate: gate, Scripts: script.NewEngine(time.Hour, logger), Logger: logger, Warn: periodic.Warnings(logger),
		Interrupted: func() error { return nil }, Settings: Settings{MaxClients: 10, SlowlogThreshold: time.Second},
	})
	s.Engine.Store.RaiseFormat(shards.LatestFormat)
	return s
}

// recorder is a Conn that keeps what it is sent.
type recorder struct{ sent []byte }

func (*recorder) Addresses() (remote, local string) { return "127.0.0.1:1", "127.0.0.1:2" }
func (*recorder) WatchForHangUp(func()) func()      { return func() {} }
func (*recorder) UsesTLS() bool                     { return false }
func (*recorder) Wake()                             {}
func (*recorder) Abort()                            {}

func (r *recorder) Send(replies []byte) error {
	r.sent = append(r.sent, replies...)
	return nil
}

func (r *recorder) take() (sent string) {
	sent, r.sent = string(r.sent), r.sent[:0]
	return sent
}

func encode(lines ...string) (in []byte) {
	for _, line := range lines {
		in = append(in, resptest.Encode(strings.Fields(line)...)...)
	}
	return in
}
