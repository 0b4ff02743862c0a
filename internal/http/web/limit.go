package web

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
)

const refusal = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Type: application/json\r\nContent-Length: 42\r\n\r\n" +
	`{"error":"max number of clients reached"}` + "\n"

// admission takes a place for each connection. It cannot wrap them, as net/http must see which have TLS.
type admission struct {
	clients  *budget.Pool
	admitted sync.Map // of net.Conn
}

// track is a ConnState hook that refuses each connection too many.
func (a *admission) track(conn net.Conn, state http.ConnState) {
	switch {
	case state == http.StateNew && a.clients.Take(1):
		a.admitted.Store(conn, nil)
	case state == http.StateNew:
		refuse(conn)
	case state == http.StateClosed:
		if _, wasAdmitted := a.admitted.LoadAndDelete(conn); wasAdmitted {
			a.clients.Return(1)
		}
	}
}

func refuse(conn net.Conn) {
	if _, isSecure := conn.(*tls.Conn); !isSecure { // a reply is not worth a handshake
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, refusal)
	}
	_ = conn.Close()
}
