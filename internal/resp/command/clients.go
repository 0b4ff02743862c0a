package command

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
)

// Refusal is the reply to a client for whom Open has no room.
const Refusal = "-TRYAGAIN max number of clients reached\r\n"

// Why a client is refused.
var (
	errMaxClients = errors.New("raise --maxclients")
	errNoFiles    = errors.New("RESP and HTTP clients have all the open files that they may; raise ulimit -n")
)

// clients is the sessions that have a connection.
type clients struct {
	mu               sync.Mutex
	open             map[*Session]struct{}
	lastID, rejected int64
}

// Open begins a client's session, which must be ended with Close. It returns nil if the
// server has as many as it may.
func (service *Service) Open(conn Conn) *Session {
	remote, local := conn.Addresses()
	s := service.newSession(remote, service.Gate.Guest())
	s.conn, s.localAddr, s.opened = conn, local, time.Now()
	if service.Router != nil {
		s.router = &router{session: s, Router: service.Router}
	}
	if service.Gate.KeepsOut(access.AddressOf(remote)) {
		s.closing = access.ErrProtected
	}
	s.publishInfo()
	if err := service.clients.add(s); err != nil {
		service.Warn("refused a connection: "+err.Error(), slog.Int("maxclients", service.MaxClients))
		return nil
	}
	return s
}

// DropChangedUsers cuts off the clients whose user has changed or gone since they logged in.
func (service *Service) DropChangedUsers() {
	users := service.Gate.Users()
	for _, s := range service.clients.list() {
		if user := s.readInfo().user; user != nil && !users.Has(user) {
			s.conn.Abort()
		}
	}
}

// add gives the session its number, unless there is no room for it.
func (all *clients) add(s *Session) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.open) >= s.service.MaxClients {
		all.rejected++
		return errMaxClients
	}
	if !s.service.Connections.Take(1) {
		all.rejected++
		return errNoFiles
	}
	all.lastID++
	s.id, all.open[s] = all.lastID, struct{}{}
	return nil
}

func (all *clients) remove(s *Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, s)
	s.service.Connections.Return(1)
}

// list returns the sessions, oldest first.
func (all *clients) list() []*Session {
	all.mu.Lock()
	sessions := slices.Collect(maps.Keys(all.open))
	all.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Compare(a.id, b.id) })
	return sessions
}
