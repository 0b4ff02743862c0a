package server

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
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
	conn  *conn
	mu    sync.Mutex
	lines []byte
}

func (c *conn) beginMonitor([][]byte) error {
	if m := &c.server.monitors; c.monitor == nil {
		c.monitor = &monitor{conn: c}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.all = append(m.all, c.monitor)
		m.count.Add(1)
	}
	c.out.OK()
	return nil
}

func (c *conn) endMonitor() {
	if m := &c.server.monitors; c.monitor != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.all = slices.DeleteFunc(m.all, func(other *monitor) bool { return other == c.monitor })
		m.count.Add(-1)
		c.monitor = nil
	}
}

// showMonitors is small enough to be inlined, as every command comes through it.
func (c *conn) showMonitors(next *call, isFromScript bool) {
	if c.server.monitors.count.Load() > 0 {
		c.appendMonitorLine(next, isFromScript)
	}
}

// appendMonitorLine leaves out admin commands, as Redis does.
func (c *conn) appendMonitorLine(next *call, isFromScript bool) {
	if next.cmd.is(flagAdmin) || len(c.monitored) > maxMonitorBacklog/2 {
		return
	}
	source := "lua"
	if !isFromScript {
		source = c.remoteName
	}
	line := strconv.AppendInt(append(c.monitored, '+'), int64(c.now/algorithms.Second), 10)
	point := len(line)
	line = strconv.AppendInt(line, int64(algorithms.Second+c.now%algorithms.Second), 10)
	line[point] = '.'
	line = strconv.AppendInt(append(line, " ["...), int64(c.db), 10)
	line = append(append(append(line, ' '), source...), ']')

	for _, word := range next.cmd.words {
		line = appendQuoted(line, word)
	}
	for _, word := range next.args {
		if next.cmd.is(flagLogsIn) {
			word = redacted
		}
		line = appendQuoted(line, word)
	}
	line = append(line, "\r\n"...)
	c.monitored = line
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

// feedMonitors hands over the connection's lines.
func (c *conn) feedMonitors() {
	if len(c.monitored) == 0 {
		return
	}
	all := &c.server.monitors
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, m := range all.all {
		m.add(c.monitored)
	}
	if c.monitored = c.monitored[:0]; cap(c.monitored) > 4*batchSize {
		c.monitored = nil
	}
}

func (m *monitor) add(lines []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := len(m.lines)
	if waiting > maxMonitorBacklog {
		return
	}
	if m.lines = append(m.lines, lines...); len(m.lines) > maxMonitorBacklog {
		m.conn.server.warnings.warn("dropped a MONITOR client that fell 8 MiB behind", slog.String("client", m.conn.remoteName))
		m.conn.socket.abort()
	} else if waiting == 0 {
		m.conn.socket.interrupt()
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
	return lines
}
