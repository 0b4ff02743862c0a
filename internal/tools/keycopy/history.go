package keycopy

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

// maxHistory bounds how many keys are remembered.
const maxHistory = 10_000_000

// history is what copies from one source have written to one destination. It is kept in a file on this machine,
// so that it adds nothing to either. Losing it does no harm: a key that it lacks is never replaced.
type history struct {
	path    string
	entries map[uint64]historyEntry // by the hash of a name
}

type historyEntry struct {
	digest uint64
	// expiresMs says when the entry can go, or is 0.
	expiresMs int64
}

// loadHistory returns an empty one if the file cannot be read, or if dir is empty.
func loadHistory(dir string, from, to *Endpoint) *history {
	h := &history{entries: map[uint64]historyEntry{}}
	if dir == "" {
		return h
	}
	route := fmt.Sprintf("%s/%d %s/%d", from.name, from.db, to.name, to.db)
	h.path = filepath.Join(dir, fmt.Sprintf("%016x", xxhash.Sum64String(route)))
	data, _ := os.ReadFile(h.path)
	oldestMs := time.Now().Add(-24 * time.Hour).UnixMilli() // the destination's clock may be behind
	for r := codec.NewReader(data); r.More(); {
		name, entry := r.Word(), historyEntry{r.Word(), int64(r.Word())}
		if r.Err() == nil && (entry.expiresMs == 0 || entry.expiresMs > oldestMs) {
			h.entries[name] = entry
		}
	}
	return h
}

func (h *history) has(name string, digest uint64) bool {
	entry, ok := h.entries[xxhash.Sum64String(name)]
	return ok && entry.digest == digest
}

func (h *history) add(name string, entry historyEntry) {
	h.remove(name)
	if len(h.entries) < maxHistory {
		h.entries[xxhash.Sum64String(name)] = entry
	}
}

func (h *history) remove(name string) { delete(h.entries, xxhash.Sum64String(name)) }

func (h *history) save() error {
	if h.path == "" {
		return errors.New("there is no cache directory: set HOME or XDG_CACHE_HOME")
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	return persist.ReplaceFile(h.path, func(f *os.File) error {
		w := bufio.NewWriter(f)
		for name, entry := range h.entries {
			buf := codec.AppendWord(codec.AppendWord(w.AvailableBuffer(), name), entry.digest)
			_, _ = w.Write(codec.AppendWord(buf, uint64(entry.expiresMs))) // Flush reports its error
		}
		return w.Flush()
	})
}
