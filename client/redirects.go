package client

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/slot"
)

const (
	// maxRedirects allows for nodes that have yet to hear of a handover.
	maxRedirects = 4
	// maxOwners is more than a cluster can use. Past it, all are forgotten.
	maxOwners = 1024
)

// owners is the nodes that MOVED has named, and their slots. It is safe for concurrent use.
type owners struct {
	newPool func(addr string) *redis.Client

	mu       sync.RWMutex
	byAddr   map[string]*redis.Client
	bySlot   map[int]*redis.Client
	isClosed bool
}

// of returns nil if no owner of the key is known.
func (o *owners) of(key string) *redis.Client {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if len(o.bySlot) == 0 {
		return nil
	}
	return o.bySlot[slot.Of([]byte(key))]
}

// follow returns the node that an error redirects to, or nil.
func (o *owners) follow(err error) *redis.Client {
	if !redis.HasErrorPrefix(err, "MOVED ") {
		return nil
	}
	number, addr, _ := strings.Cut(strings.TrimPrefix(err.Error(), "MOVED "), " ")
	s, err := strconv.Atoi(number)
	colon := strings.LastIndexByte(addr, ':') // an IPv6 address has no brackets
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil || s < 0 || s >= slot.Count || colon < 0 || o.isClosed {
		return nil
	}
	addr = net.JoinHostPort(strings.Trim(addr[:colon], "[]"), addr[colon+1:])
	if o.byAddr[addr] == nil {
		if len(o.byAddr) == 0 || len(o.byAddr) >= maxOwners {
			_ = o.reset()
		}
		o.byAddr[addr] = o.newPool(addr)
	}
	o.bySlot[s] = o.byAddr[addr]
	return o.bySlot[s]
}

// forget has the next call on a key ask who owns it now.
func (o *owners) forget(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.bySlot, slot.Of([]byte(key)))
}

func (o *owners) reset() (err error) {
	for _, pool := range o.byAddr {
		err = errors.Join(err, pool.Close())
	}
	o.byAddr, o.bySlot = map[string]*redis.Client{}, map[int]*redis.Client{}
	return err
}

func (o *owners) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isClosed = true
	return o.reset()
}
