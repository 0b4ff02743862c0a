package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
)

// wildcards are Redis's spellings of "every address".
var wildcards = map[string]string{"*": "0.0.0.0", "::*": "::"}

// listen opens the same port on every host.
func listen(ctx context.Context, hosts []string, port int) (listeners []net.Listener, err error) {
	for _, host := range hosts {
		l, err := listenOn(ctx, host, port)
		if err != nil {
			for _, opened := range listeners {
				_ = opened.Close()
			}
			return nil, err
		}
		if addr, ok := l.Addr().(*net.TCPAddr); ok {
			port = addr.Port // the one that was picked, if it was 0
		}
		listeners = append(listeners, l)
	}
	return listeners, nil
}

func listenOn(ctx context.Context, host string, port int) (net.Listener, error) {
	if all, ok := wildcards[host]; ok {
		host = all
	}
	host = strings.Trim(host, "[]")
	// On plain "tcp", 0.0.0.0 would open every IPv6 address too.
	network := "tcp"
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is4() {
		network = "tcp4"
	} else if err == nil {
		network = "tcp6"
	}

	l, err := new(net.ListenConfig).Listen(ctx, network, net.JoinHostPort(host, strconv.Itoa(port)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("port %d is already in use on %s, perhaps by Redis or another rlserver; choose another with --port, as in: rlserver --port %d",
			port, host, port%65535+1)
	case err != nil:
		return nil, fmt.Errorf("cannot listen with --bind %s --port %d: %w", host, port, err)
	}
	return l, nil
}
