package web

import (
	"net"
	"net/http"
	"sync/atomic"
)

// limitConnections returns a ConnState hook that closes each connection too many.
func limitConnections(bound int) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && open.Add(1) > int64(bound) {
			_ = conn.Close()
		} else if state == http.StateClosed {
			open.Add(-1)
		}
	}
}
