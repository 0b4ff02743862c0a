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

// listen opens the same port on every host. As in Redis, a host written with a
// leading "-" is skipped if this machine does not have it.
func listen(ctx context.Context, hosts []string, port int) (listeners []net.Listener, err error) {
	for i, host := range hosts {
		host, isOptional := strings.CutPrefix(host, "-")
		l, err := listenOn(ctx, host, port)
		if isMissing := errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT); isOptional && isMissing {
			continue
		}
		if errors.Is(err, syscall.EADDRINUSE) {
			err = portInUse(host, port, hosts[:i])
		}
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
	if err != nil {
		return nil, fmt.Errorf("cannot listen with --bind %s --port %d: %w", host, port, err)
	}
	return l, nil
}

func portInUse(host string, port int, earlierHosts []string) error {
	suspects := "Redis or another rlserver"
	if len(earlierHosts) > 0 {
		suspects = "Redis, another rlserver or an earlier address in --bind"
	}
	return fmt.Errorf("port %d is already in use on %s, perhaps by %s; choose another with --port, as in: rlserver --port %d",
		port, host, suspects, port%65535+1)
}
