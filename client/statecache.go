package client

import (
	"container/list"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	maxLocalBytes = 16 << 20
	// entryBytes is a generous estimate of an entry, its list element and its map slot.
	entryBytes = 320
)

type stateKey struct {
	name    string
	policy  string
	standIn int
	// algorithm keeps a state from being read by one that did not write it.
	algorithm algorithms.Algorithm
}

type stateEntry struct {
	key   stateKey
	state algorithms.State
	bytes int
}

// stateCache holds limiter states within a budget of bytes, and drops the least recently
// used. A denial counts as use, so a key that keeps trying is not forgotten.
type stateCache struct {
	budget, bytes int
	index         map[stateKey]*list.Element
	byRecency     list.List // of *stateEntry, newest first
}

func newStateCache(budget int) *stateCache {
	return &stateCache{budget: budget, index: map[stateKey]*list.Element{}}
}

// get returns the zero State for an unknown key.
func (c *stateCache) get(key stateKey) algorithms.State {
	element, ok := c.index[key]
	if !ok {
		return algorithms.State{}
	}
	c.byRecency.MoveToFront(element)
	return element.Value.(*stateEntry).state
}

func (c *stateCache) put(key stateKey, state algorithms.State) {
	c.remove(key)
	key.name = strings.Clone(key.name) // it may be a slice of something far larger
	entry := &stateEntry{key, state, entryBytes + len(key.name) + len(key.policy)}
	if state.Object != nil {
		entry.bytes += state.Object.Size()
	}
	c.index[key] = c.byRecency.PushFront(entry)
	for c.bytes += entry.bytes; c.bytes > c.budget; {
		c.remove(c.byRecency.Back().Value.(*stateEntry).key)
	}
}

func (c *stateCache) remove(key stateKey) {
	if element, ok := c.index[key]; ok {
		c.bytes -= c.byRecency.Remove(element).(*stateEntry).bytes
		delete(c.index, key)
	}
}
