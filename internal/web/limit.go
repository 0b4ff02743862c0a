package web

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/budget"
)

const refusal = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Type: application/json\r\nContent-Length: 42\r\n\r\n" +
	`{"error":"max number of clients reached"}` + "\n"

// admission counts connections against --maxclients, and against the allowance of files
// that all front ends share.
type admission struct {
	maxClients int
	files      *budget.Pool

	mu   sync.Mutex
	open map[net.Conn]struct{}
}

// track is a ConnState hook that refuses each connection too many.
func (a *admission) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew && !a.admit(conn) {
		refuse(conn)
	} else if state == http.StateClosed {
		a.forget(conn)
	}
}

func (a *admission) admit(conn net.Conn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.open) >= a.maxClients || !a.files.Take(1) {
		return false
	}
	a.open[conn] = struct{}{}
	return true
}

func (a *admission) forget(conn net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, wasAdmitted := a.open[conn]; wasAdmitted {
		delete(a.open, conn)
		a.files.Return(1)
	}
}

func refuse(conn net.Conn) {
	if _, isSecure := conn.(*tls.Conn); !isSecure { // a reply is not worth a handshake
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, refusal)
	}
	_ = conn.Close()
}
