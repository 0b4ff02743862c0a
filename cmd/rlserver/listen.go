package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// wildcards are Redis's spellings of "every address".
var wildcards = map[string]string{"*": "0.0.0.0", "::*": "::"}

func (f *flags) hasPlainPortBesideTLS() bool {
	return f.TLSPort != 0 && f.Port != 0 && f.Port != f.TLSPort
}

// listeners opens what the flags ask for: for RESP, and for HTTP or else nil. A
// failure ends the process, which closes the ones before it.
func (f *flags) listeners(ctx context.Context, certificates *access.Certificates) (resp []net.Listener, http net.Listener, err error) {
	secure := func(l net.Listener) net.Listener {
		if certificates == nil {
			return l
		}
		return tls.NewListener(l, certificates.ServerConfig())
	}
	if f.hasPlainPortBesideTLS() {
		resp, err = listen(ctx, "--port", f.hosts(), f.Port)
		if err != nil {
			return nil, nil, err
		}
	}
	if port := cmp.Or(f.TLSPort, f.Port); port != 0 || f.UnixSocket == "" {
		flag := "--port"
		if f.TLSPort != 0 {
			flag = "--tls-port"
		}
		opened, err := listen(ctx, flag, f.hosts(), port)
		if err != nil {
			return nil, nil, err
		}
		for _, l := range opened {
			resp = append(resp, secure(l))
		}
	}
	if f.HTTP != "" {
		http, err = listenHTTP(ctx, "--http", f.HTTP)
		if err != nil {
			return nil, nil, err
		}
		http = secure(http)
	}
	if f.UnixSocket != "" {
		mode, _ := f.socketMode()
		l, err := listenUnix(ctx, f.UnixSocket, mode)
		if err != nil {
			return nil, nil, err
		}
		resp = append(resp, l)
	}
	return resp, http, nil
}

// listenHTTP takes a bare port for one on 127.0.0.1.
func listenHTTP(ctx context.Context, flag, addr string) (net.Listener, error) {
	if _, err := strconv.Atoi(addr); err == nil {
		addr = "127.0.0.1:" + addr
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen with %s %s: %w", flag, addr, err)
	}
	return l, nil
}

// listenUnix replaces a socket that a crash left behind, and nothing else.
func listenUnix(ctx context.Context, path string, mode os.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, errRefused) {
			_ = os.Remove(path)
		}
	}
	l, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err == nil {
		err = os.Chmod(path, mode)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen with --unixsocket %s: %w", path, err)
	}
	return l, nil
}

// listen opens the same port on every host. As in Redis, a host written with a
// leading "-" is skipped if this machine does not have it.
func listen(ctx context.Context, flag string, hosts []string, port int) (listeners []net.Listener, err error) {
	for i, host := range hosts {
		host, isOptional := strings.CutPrefix(host, "-")
		l, err := listenOn(ctx, flag, host, port)
		if isMissing := errors.Is(err, errNoSuchAddress) || errors.Is(err, errNoSuchFamily); isOptional && isMissing {
			continue
		}
		if errors.Is(err, errAddressInUse) {
			err = portInUse(flag, host, port, hosts[:i])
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

func listenOn(ctx context.Context, flag, host string, port int) (net.Listener, error) {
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
		return nil, fmt.Errorf("cannot listen with --bind %s %s %d: %w", host, flag, port, err)
	}
	return l, nil
}

func portInUse(flag, host string, port int, earlierHosts []string) error {
	suspects := "Redis or another rlserver"
	if len(earlierHosts) > 0 {
		suspects = "Redis, another rlserver or an earlier address in --bind"
	}
	return fmt.Errorf("port %d is already in use on %s, perhaps by %s; choose another with %s, as in: rlserver %s %d",
		port, host, suspects, flag, flag, port%65535+1)
}
