package command

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
)

const (
	// maxMonitorBacklog is how far behind a monitor may fall before it is dropped.
	maxMonitorBacklog = 8 << 20
	// maxMonitoredWord is how much of an argument is shown.
	maxMonitoredWord = 4 << 10
)

// monitors is the connections that have sent MONITOR. Others hand them lines, a
// batch at a time, and never wait for them to be sent.
type monitors struct {
	count atomic.Int32
	mu    sync.RWMutex
	all   []*monitor
}

type monitor struct {
	session   *Session
	mu        sync.Mutex
	lines     []byte
	loan      budget.Loan
	isDropped bool
}

func beginMonitor(s *Session, _ [][]byte) error {
	if s.monitor == nil {
		m := &s.service.monitors
		s.monitor = &monitor{session: s, loan: budget.Loan{Pool: s.service.ClientMemory}}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.all = append(m.all, s.monitor)
		m.count.Add(1)
	}
	s.out.OK()
	return nil
}

func (s *Session) endMonitor() {
	if s.monitor != nil {
		m := &s.service.monitors
		m.mu.Lock()
		defer m.mu.Unlock()
		m.all = slices.DeleteFunc(m.all, func(other *monitor) bool { return other == s.monitor })
		m.count.Add(-1)
		s.monitor.take()
		s.monitor = nil
	}
}

func (all *monitors) areWatching() bool { return all.count.Load() > 0 }

// showMonitors leaves out admin commands, as Redis does.
func (s *Session) showMonitors(next *call, source string) {
	if !s.service.monitors.areWatching() || next.cmd.is(flagAdmin) || len(s.monitored) > maxMonitorBacklog/2 {
		return
	}
	args := next.args
	if next.cmd.is(flagLogsIn) {
		args = slices.Repeat([][]byte{redacted}, len(args))
	}
	s.monitored = appendMonitorLine(s.monitored, s.caller.Now, s.caller.DB, source, s.service.withoutSecrets(slices.Concat(next.cmd.words, args)))
}

func appendMonitorLine(line []byte, now algorithms.Micros, db int, source string, words [][]byte) []byte {
	line = strconv.AppendInt(append(line, '+'), int64(now/algorithms.Second), 10)
	point := len(line)
	line = strconv.AppendInt(line, int64(algorithms.Second+now%algorithms.Second), 10)
	line[point] = '.'
	line = strconv.AppendInt(append(line, " ["...), int64(db), 10)
	line = append(append(append(line, ' '), source...), ']')
	for _, word := range words {
		line = appendQuoted(line, word)
	}
	return append(line, "\r\n"...)
}

var redacted = []byte("(redacted)")

// appendQuoted escapes as redis-cli does, so that a line holds only printable ASCII.
func appendQuoted(line, word []byte) []byte {
	const hex, special, escaped = "0123456789abcdef", "\n\r\t\a\b", "nrtab"
	line = append(line, ' ', '"')
	for _, b := range word[:min(len(word), maxMonitoredWord)] {
		if b == '"' || b == '\\' {
			line = append(line, '\\', b)
		} else if ' ' <= b && b <= '~' {
			line = append(line, b)
		} else if i := strings.IndexByte(special, b); i >= 0 {
			line = append(line, '\\', escaped[i])
		} else {
			line = append(line, '\\', 'x', hex[b>>4], hex[b&15])
		}
	}
	if len(word) > maxMonitoredWord {
		line = append(line, "..."...)
	}
	return append(line, '"')
}

func (all *monitors) feed(lines []byte) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, m := range all.all {
		m.add(lines)
	}
}

func (m *monitor) add(lines []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := len(m.lines)
	if m.isDropped {
		return
	}
	m.lines = append(m.lines, lines...)
	m.isDropped = len(m.lines) > maxMonitorBacklog || !m.loan.Cover(len(m.lines))
	if m.isDropped {
		m.session.service.Warn("dropped a MONITOR client that fell behind by 8 MiB, or by all that is left of --max-reply-memory", slog.String("client", m.session.caller.Name))
		m.session.conn.Abort()
	} else if waiting == 0 {
		m.session.conn.Wake()
	}
}

func (m *monitor) hasLines() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.lines) > 0
}

func (m *monitor) take() (lines []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lines, m.lines = m.lines, nil
	m.loan.Repay()
	return lines
}
