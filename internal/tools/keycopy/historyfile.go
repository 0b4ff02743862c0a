package keycopy

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

const historyExtension = ".history"

// historyFile keeps a history on this machine, so that it adds nothing to either end. Its first two
// lines have the aliases of the source and of the destination, by any of which a later copy finds it.
type historyFile struct {
	path     string // empty if there is nowhere to keep it
	from, to []string
}

// aliases tell an endpoint under another name by its IDs, and after a restart by its addresses.
func (e *Endpoint) aliases() (aliases []string) {
	names := []string{e.name}
	for _, n := range e.primaries {
		names = append(names, n.Options().Addr, n.id, n.info["run_id"])
	}
	for _, name := range names {
		if host, port, _ := net.SplitHostPort(name); host == "localhost" {
			name = net.JoinHostPort("127.0.0.1", port)
		}
		if name != "" {
			aliases = append(aliases, fmt.Sprintf("%s/%d", name, e.db))
		}
	}
	return aliases
}

// findHistoryFile returns the latest that is about both ends, or else a new one.
func findHistoryFile(dir string, from, to *Endpoint) historyFile {
	f := historyFile{from: from.aliases(), to: to.aliases()}
	if dir == "" {
		return f
	}
	f.path = filepath.Join(dir, rand.Text()+historyExtension)
	var latest time.Time
	listed, _ := os.ReadDir(dir) // there is none before the first copy
	for _, entry := range listed {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err == nil && info.ModTime().After(latest) && f.sharesEndsWith(path) {
			f.path, latest = path, info.ModTime()
		}
	}
	return f
}

func (f historyFile) sharesEndsWith(path string) bool {
	if filepath.Ext(path) != historyExtension {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	r := bufio.NewReader(file)
	nextLineHas := func(aliases []string) bool {
		line, _ := r.ReadString('\n')
		return slices.ContainsFunc(strings.Fields(line), func(alias string) bool { return slices.Contains(aliases, alias) })
	}
	return nextLineHas(f.from) && nextLineHas(f.to)
}

// load returns an empty history if the file cannot be read.
func (f historyFile) load() *history {
	h := &history{entries: map[uint64]historyEntry{}}
	data, _ := os.ReadFile(f.path)
	for range 2 {
		data = data[slices.Index(data, '\n')+1:]
	}
	oldestMs := time.Now().Add(-24 * time.Hour).UnixMilli() // the destination's clock may be behind
	for r := codec.NewReader(data); r.More(); {
		id, entry := r.Word(), historyEntry{digest: r.Word(), expiresMs: int64(r.Word())}
		for left := r.Word(); left > 0 && r.Err() == nil; left-- {
			entry.fields = append(entry.fields, expiringField{r.Word(), int64(r.Word())})
		}
		if r.Err() == nil && (entry.expiresMs == 0 || entry.expiresMs > oldestMs) {
			h.put(id, entry)
		}
	}
	return h
}

func (f historyFile) save(h *history) error {
	if f.path == "" {
		return errors.New("there is no cache directory: set HOME or XDG_CACHE_HOME")
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	return persist.ReplaceFile(f.path, func(file *os.File) error {
		w := bufio.NewWriter(file) // whose Flush reports any error
		_, _ = w.WriteString(strings.Join(f.from, " ") + "\n" + strings.Join(f.to, " ") + "\n")
		writeWords := func(words ...uint64) {
			for _, word := range words {
				_, _ = w.Write(codec.AppendWord(w.AvailableBuffer(), word))
			}
		}
		for id, entry := range h.entries {
			writeWords(id, entry.digest, uint64(entry.expiresMs), uint64(len(entry.fields)))
			for _, field := range entry.fields {
				writeWords(field.digest, uint64(field.expiresMs))
			}
		}
		return w.Flush()
	})
}
