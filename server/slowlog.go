package server

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/resp"
)

// sampleGap quick commands run untimed for each one that is timed.
const sampleGap = 127

var errSlowlogCount = errors.New("count should be greater than or equal to -1")

// slowlog is the latest commands that took long.
type slowlog struct {
	threshold time.Duration
	maxLen    int

	mu      sync.Mutex
	entries deque.Deque[slowEntry] // newest first
	nextID  int64
}

type slowEntry struct {
	id                  int64
	began, took         algorithms.Micros
	words               []string
	address, clientName string
}

// sampleGap is 0 under a threshold that a quick command could reach by itself.
func (l *slowlog) sampleGap() int {
	if 0 <= l.threshold && l.threshold < time.Millisecond {
		return 0
	}
	return sampleGap
}

// noteIfSlow is called when a command has ended, at c.now.
func (c *conn) noteIfSlow(done *call, began algorithms.Micros) {
	l, took := &c.server.slowlog, c.now-began
	if l.threshold < 0 || int64(took) < l.threshold.Microseconds() || done.cmd.is(flagLogsIn) {
		return
	}
	entry := slowEntry{began: began, took: took, words: abridge(done.line()), address: c.remoteName, clientName: c.name}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id, l.nextID = l.nextID, l.nextID+1
	if l.entries.PushFront(entry); l.entries.Len() > l.maxLen {
		l.entries.PopBack()
	}
}

// abridge bounds an entry as Redis does.
func abridge(line [][]byte) (words []string) {
	const maxWords, maxWordSize = 32, 128
	for i, word := range line {
		switch {
		case i == maxWords-1 && len(line) > maxWords:
			return append(words, fmt.Sprintf("... (%d more arguments)", len(line)-i))
		case len(word) > maxWordSize:
			words = append(words, fmt.Sprintf("%s... (%d more bytes)", word[:maxWordSize], len(word)-maxWordSize))
		default:
			words = append(words, string(word))
		}
	}
	return words
}

func (l *slowlog) newest(n int64) []slowEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Collect(l.entries.Iter())
	if n >= 0 && n < int64(len(entries)) {
		return entries[:n]
	}
	return entries
}

func (c *conn) slowlogGet(args [][]byte) (err error) {
	count := int64(10)
	if len(args) > 0 {
		if count, err = resp.ParseInt(args[0]); err != nil || count < -1 {
			return errSlowlogCount
		}
	}
	entries := c.server.slowlog.newest(count)
	c.out.Array(len(entries))
	for _, e := range entries {
		c.out.Array(6)
		c.out.Int(e.id)
		c.out.Int(int64(e.began / algorithms.Second))
		c.out.Int(int64(e.took))
		c.out.Array(len(e.words))
		for _, word := range e.words {
			c.out.String(word)
		}
		c.out.String(e.address)
		c.out.String(e.clientName)
	}
	return nil
}

func (c *conn) slowlogLen([][]byte) error {
	c.out.Int(int64(len(c.server.slowlog.newest(-1))))
	return nil
}

func (c *conn) slowlogReset([][]byte) error {
	l := &c.server.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries.Clear()
	c.out.OK()
	return nil
}
