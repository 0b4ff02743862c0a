package client

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// turns is the subscription on which the server says whose turn has come. It begins with the first wait.
type turns struct {
	conn  *connection
	name  string
	begin sync.Once
	// subscribed is closed once the server has confirmed that.
	subscribed chan struct{}

	mu      sync.Mutex
	waiters map[string][]chan struct{}
}

func newTurns(conn *connection) *turns {
	return &turns{conn: conn, name: "rl:turn:" + rand.Text(), subscribed: make(chan struct{}), waiters: map[string][]chan struct{}{}}
}

// await returns a channel that is told when to ask about an id again.
func (t *turns) await(id string) (_ <-chan struct{}, stop func()) {
	t.begin.Do(func() {
		t.conn.watcher.Go(t.listen)
		select {
		case <-t.subscribed:
		case <-time.After(t.conn.timeout):
		}
	})
	woken := make(chan struct{}, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiters[id] = append(t.waiters[id], woken)
	return woken, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.waiters[id] = slices.DeleteFunc(t.waiters[id], func(other chan struct{}) bool { return other == woken })
		if len(t.waiters[id]) == 0 {
			delete(t.waiters, id)
		}
	}
}

// channel returns "" until there is a subscription. The server then has a call ask again sooner.
func (t *turns) channel() string {
	select {
	case <-t.subscribed:
		return t.name
	default:
		return ""
	}
}

func (t *turns) listen() {
	subscription := t.conn.pool.Subscribe(t.conn.life, t.name)
	context.AfterFunc(t.conn.life, func() { _ = subscription.Close() })
	confirm := sync.OnceFunc(func() { close(t.subscribed) })
	for event := range subscription.ChannelWithSubscriptions() {
		if message, ok := event.(*redis.Message); ok {
			t.wake(message.Payload)
			continue
		}
		confirm()
		t.wakeAll() // for what was missed while there was no connection
	}
	t.wakeAll()
}

func (t *turns) wake(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, woken := range t.waiters[id] {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

func (t *turns) wakeAll() {
	t.mu.Lock()
	ids := slices.Collect(maps.Keys(t.waiters))
	t.mu.Unlock()
	for _, id := range ids {
		t.wake(id)
	}
}
