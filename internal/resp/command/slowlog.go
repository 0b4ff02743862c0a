package command

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
)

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

// timesAll reports whether the threshold is one that a quick command could reach by itself.
func (l *slowlog) timesAll() bool { return 0 <= l.threshold && l.threshold < time.Millisecond }

func (l *slowlog) keeps(took algorithms.Micros) bool {
	return l.threshold >= 0 && int64(took) >= l.threshold.Microseconds()
}

func (s *Session) noteIfSlow(done *call, began, ended algorithms.Micros) {
	if l := &s.service.slowlog; l.keeps(ended-began) && !done.cmd.is(flagLogsIn) {
		l.add(slowEntry{began: began, took: ended - began, words: abridge(s.service.withoutSecrets(done.line())), address: s.caller.Name, clientName: s.name})
	}
}

func (l *slowlog) add(entry slowEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id, l.nextID = l.nextID, l.nextID+1
	l.entries.PushFront(entry)
	if l.entries.Len() > l.maxLen {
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

func slowlogGet(s *Session, args [][]byte) (err error) {
	count := int64(10)
	if len(args) > 0 {
		count, err = resp.ParseInt(args[0])
		if err != nil || count < -1 {
			return errSlowlogCount
		}
	}
	entries := s.service.slowlog.newest(count)
	s.out.Array(len(entries))
	for _, e := range entries {
		s.out.Array(6)
		s.out.Int(e.id)
		s.out.Int(int64(e.began / algorithms.Second))
		s.out.Int(int64(e.took))
		s.out.Array(len(e.words))
		for _, word := range e.words {
			s.out.String(word)
		}
		s.out.String(e.address)
		s.out.String(e.clientName)
	}
	return nil
}

func slowlogLen(s *Session, _ [][]byte) error {
	s.out.Int(int64(len(s.service.slowlog.newest(-1))))
	return nil
}

func slowlogReset(s *Session, _ [][]byte) error {
	l := &s.service.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries.Clear()
	s.out.OK()
	return nil
}
