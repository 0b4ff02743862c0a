package txn

import (
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

const maxWatches = 10_000

var errTooManyWatches = fmt.Errorf("a connection may watch at most %d keys", maxWatches)

// Watches are the keys that a connection has sent WATCH for. The zero value has none.
type Watches struct {
	keys  map[slotName]watch
	bytes int
}

// WatchBytes returns about what it takes to watch keys.
func WatchBytes(names ...[]byte) (bytes int) {
	const overhead = 300
	for _, name := range names {
		bytes += len(name) + overhead
	}
	return bytes
}

// Bytes returns about what the watches take.
func (w *Watches) Bytes() int { return w.bytes }

type watch struct {
	shards.Watch
	// existed tells expiry and FLUSHDB, which are not writes to the key.
	existed bool
	// until is when a part of the key expires, which is no write either.
	until algorithms.Micros
}

// Perishable is an object whose parts expire one by one.
type Perishable interface {
	// NextExpiry returns the first that is later than a time, or shards.Never.
	NextExpiry(after algorithms.Micros) algorithms.Micros
}

func (s *Slot) nextPartExpiry(now algorithms.Micros) algorithms.Micros {
	if object, ok := s.State.Object.(Perishable); ok {
		return object.NextExpiry(now)
	}
	return shards.Never
}

// Add watches keys that the view has claimed.
func (w *Watches) Add(v *View, names [][]byte) error {
	if len(w.keys)+len(names) > maxWatches {
		return errTooManyWatches
	}
	if slices.ContainsFunc(names, func(name []byte) bool { return len(name) > limiter.MaxKeySize }) {
		return limiter.ErrKeySize
	}
	if w.keys == nil {
		w.keys = map[slotName]watch{}
	}
	for _, name := range names {
		id, s := slotName{v.DB, string(name)}, v.Slot(name)
		if _, known := w.keys[id]; !known {
			w.keys[id] = watch{v.store.Watch(&s.key), s.Exists(), s.nextPartExpiry(v.now)}
			w.bytes += WatchBytes(name)
		}
	}
	return nil
}

// Len counts the keys.
func (w *Watches) Len() int { return len(w.keys) }

// Declare adds the watched keys to a view.
func (w *Watches) Declare(v *View) {
	for id := range w.keys {
		v.Declare(id.db, []byte(id.name))
	}
}

// Changed reports whether any key has changed. The view must hold them.
func (w *Watches) Changed(v *View) bool {
	if len(w.keys) == 0 {
		return false
	}
	tx := v.tx
	if v.hold == claimed {
		tx = v.store.Lock(&v.locks, v.now)
		defer tx.Unlock()
	}
	for id, watch := range w.keys {
		if watch.until <= v.now {
			return true
		}
		if tx.WasWritten(watch.Watch) || v.find(id.db, []byte(id.name)).Exists() != watch.existed {
			return true
		}
	}
	return false
}

// Clear ends all watches. The caller must hold no lock.
func (w *Watches) Clear(store *shards.Store) {
	for _, watch := range w.keys {
		store.Unwatch(watch.Watch)
	}
	w.keys, w.bytes = nil, 0
}
