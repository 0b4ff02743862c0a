package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"slices"
	"sync"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

const errCacheFull resp.Error = "ERR the script cache is full, at 10000 scripts or 64 MiB: use SCRIPT FLUSH, and pass values as arguments instead of writing them into scripts"

// cache keeps scripts by their SHA-1. Those that came only by EVAL make way for
// new ones, oldest first. Those from SCRIPT LOAD stay, since not every client
// recovers from NOSCRIPT.
type cache struct {
	mu                  sync.RWMutex
	scripts             map[digest]*Script
	bySource            map[string]*Script
	evictable           []*Script
	size, evictableSize int

	// Each load and each flush takes the next mark.
	loaded    [][]byte // sources, in order
	flushMark uint64
}

// digest is a SHA-1 in lower-case hexadecimal.
type digest [2 * sha1.Size]byte

func digestOf(text []byte) (d digest) {
	sum := sha1.Sum(text)
	hex.Encode(d[:], sum[:])
	return d
}

// Find returns nil if no script has this SHA-1, in either case.
func (c *cache) Find(sha []byte) *Script {
	if len(sha) != len(digest{}) {
		return nil
	}
	d := digest(sha)
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s := c.scripts[d]; s != nil {
		return s
	}
	for i, b := range d {
		d[i] = usertext.Lower(b)
	}
	return c.scripts[d]
}

// FindSource returns nil unless a script with this source is kept.
func (c *cache) FindSource(source []byte) *Script {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.bySource[string(source)]
}

// Compile returns the script with this source, and keeps it if there is room.
func (c *cache) Compile(source []byte) (*Script, error) {
	d := digestOf(source)
	if s := c.Find(d[:]); s != nil {
		return s, nil
	}
	s, err := compile(source, d)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.scripts[d] == nil && c.add(s) {
			c.evictable, c.evictableSize = append(c.evictable, s), c.evictableSize+s.size
		}
		for c.evictableSize > maxEvictableSize && len(c.evictable) > 1 {
			c.evictOldest()
		}
	}
	return s, err
}

// Load is Compile for a script that must be kept until Flush.
func (c *cache) Load(source []byte) (*Script, error) {
	s, err := c.Compile(source)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch i := slices.Index(c.evictable, c.scripts[s.sha]); {
	case i >= 0:
		c.evictable, c.evictableSize = slices.Delete(c.evictable, i, i+1), c.evictableSize-s.size
	case c.scripts[s.sha] != nil:
		return s, nil
	case !c.add(s):
		return nil, errCacheFull
	}
	c.loaded = append(c.loaded, s.source)
	return s, nil
}

// Restore is Load for a script that was saved. One that the cache has no room for
// is dropped, since a replayed flush is then still to come.
func (c *cache) Restore(source []byte) error {
	if _, err := c.Load(source); !errors.Is(err, errCacheFull) {
		return err
	}
	return nil
}

// LoadedSince returns the sources loaded since a mark, whether a Flush came before
// them, and the present mark. The first mark is 0.
func (c *cache) LoadedSince(mark uint64) (sources [][]byte, flushed bool, present uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.loaded[max(mark, c.flushMark)-c.flushMark:]), mark < c.flushMark, c.flushMark + uint64(len(c.loaded))
}

// Bytes returns about how much memory the scripts take.
func (c *cache) Bytes() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return int64(c.size)
}

func (c *cache) add(s *Script) bool {
	for len(c.scripts) >= maxCachedScripts || c.size+s.size > maxCacheSize {
		if len(c.evictable) == 0 {
			return false
		}
		c.evictOldest()
	}
	if c.scripts == nil {
		c.scripts, c.bySource = map[digest]*Script{}, map[string]*Script{}
	}
	c.scripts[s.sha], c.bySource[string(s.source)] = s, s
	c.size += s.size
	return true
}

func (c *cache) evictOldest() {
	oldest := c.evictable[0]
	c.evictable[0], c.evictable = nil, c.evictable[1:]
	delete(c.scripts, oldest.sha)
	delete(c.bySource, string(oldest.source))
	c.size, c.evictableSize = c.size-oldest.size, c.evictableSize-oldest.size
}

// Flush forgets every script.
func (c *cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushMark += uint64(len(c.loaded)) + 1
	c.scripts, c.bySource, c.evictable, c.loaded, c.size, c.evictableSize = nil, nil, nil, nil, 0, 0
}

// Len counts the scripts that are kept.
func (c *cache) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.scripts)
}
