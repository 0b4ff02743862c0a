package command

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
)

// clientInfo is what other sessions may know of one, as of its last reply.
type clientInfo struct {
	settings
	user                 *access.User
	db                   int
	lastCommand          *command
	lastActive           algorithms.Micros
	channels, queued     int // queued is -1 outside a MULTI
	isBlocked, isMonitor bool
}

type publishedInfo struct {
	mu sync.Mutex
	clientInfo
}

func (s *Session) publishInfo() {
	s.published.mu.Lock()
	defer s.published.mu.Unlock()
	info := &s.published.clientInfo
	info.settings, info.user, info.db, info.lastCommand, info.lastActive = s.settings, s.caller.User, s.caller.DB, s.lastCommand, s.caller.Now
	info.channels, info.queued, info.isBlocked, info.isMonitor = 0, -1, s.workspace != nil && s.held.until != 0, s.monitor != nil
	if s.subscriber != nil {
		info.channels = s.subscriber.Channels()
	}
	if s.multi != nil {
		info.queued = len(s.multi.calls)
	}
}

// readInfo is for any goroutine.
func (s *Session) readInfo() clientInfo {
	s.published.mu.Lock()
	defer s.published.mu.Unlock()
	return s.published.clientInfo
}

func (info clientInfo) userName() string {
	if info.user == nil {
		return access.DefaultName
	}
	return info.user.Name
}

// describe returns the session's line in CLIENT LIST. Any goroutine may call it.
func (s *Session) describe(now algorithms.Micros) string {
	info, command := s.readInfo(), "NULL"
	if info.lastCommand != nil {
		command = info.lastCommand.name
	}
	flags := thatApply(word{"O", info.isMonitor}, word{"P", info.channels > 0}, word{"x", info.queued >= 0}, word{"b", info.isBlocked}, word{"t", info.isTracking})
	return fmt.Sprintf(
		"id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=0 multi=%d cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		s.id, s.caller.Name, s.localAddr, info.name, time.Since(s.opened)/time.Second, max(0, now-info.lastActive)/algorithms.Second,
		cmp.Or(strings.Join(flags, ""), "N"), info.db, info.channels, info.queued, command, info.userName(), info.protocol(), info.libName, info.libVersion)
}
