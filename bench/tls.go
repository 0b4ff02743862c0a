//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

func (b *bench) overTLS(ctx context.Context) error {
	path, config, err := b.writeCertificate()
	port, portErr := freePort(ctx)
	if err := errors.Join(err, portErr); err != nil {
		return err
	}
	flags := []string{"--tls-port", strconv.Itoa(port), "--tls-cert-file", path, "--tls-key-file", path, "--tls-auth-clients", "no"}
	const token, lua, incr = 0, 1, 2
	workloads := []workload{b.token(), script(b.peer), b.increment()}
	for i := range workloads {
		workloads[i].program = workloads[i].program.with(flags...)
	}
	for _, pipeline := range []int{deepPipeline, 1} {
		measure := func(s *process, l *load) ([]float64, error) {
			if err := l.fill(speedKeys); err != nil {
				return nil, err
			}
			return b.timeTLS(ctx, s, l.request, &tls.Dialer{Config: config}, port, pipeline)
		}
		r, err := b.table(ctx, fmt.Sprintf("Over TLS, pipeline of %d, 100,000 keys", pipeline), workloads, measure, speedColumns[:allocations])
		if err != nil {
			return err
		}
		ratio("CPU, Lua / RL.TOKEN", r[lua][cpuMicros]/r[token][cpuMicros])
		ratio("CPU, INCR / RL.TOKEN", r[incr][cpuMicros]/r[token][cpuMicros])
	}
	return nil
}

// writeCertificate returns a file with a certificate and its key, and settings that trust it.
func (b *bench) writeCertificate() (path string, trusting *tls.Config, err error) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	path, pathErr := filepath.Abs(filepath.Join(b.dir, "server.pem"))
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	trusting = &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AppendCertsFromPEM(text)
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return path, trusting, errors.Join(certificateErr, keyErr, pathErr, os.WriteFile(path, text, 0o600))
}

// timeTLS needs a goroutine for each connection. The handshakes come before the timing.
func (b *bench) timeTLS(ctx context.Context, s *process, r request, dialer *tls.Dialer, port, pipeline int) ([]float64, error) {
	conns := make([]net.Conn, usualConnections)
	for i := range conns {
		conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return nil, err
		}
		defer func() { _ = conn.Close() }()
		conns[i] = conn
	}
	before, beforeErr := s.cpuTime()
	began, answered, errs := time.Now(), make([]int, len(conns)), make([]error, len(conns))
	var clients sync.WaitGroup
	for i, conn := range conns {
		clients.Go(func() { answered[i], errs[i] = converse(conn, r, pipeline, i, began.Add(b.Duration)) })
	}
	clients.Wait()
	after, afterErr := s.cpuTime()
	var total float64
	for _, n := range answered {
		total += float64(n)
	}
	figures := []float64{perSecond: total / time.Since(began).Seconds(), cpuMicros: micros(after-before) / total}
	return figures, errors.Join(append(errs, beforeErr, afterErr)...)
}

// converse keeps one pipeline in flight until a time, and returns how many requests were answered.
func converse(conn net.Conn, r request, pipeline, seed int, until time.Time) (answered int, err error) {
	var out []byte
	in, nextKey := make([]byte, 16<<10), seededKeys(speedKeys, seed)
	for err = conn.SetDeadline(until.Add(replyTimeout)); err == nil && time.Now().Before(until); answered += pipeline {
		out = out[:0]
		for range pipeline {
			out = r.frame.appendTo(out, nextKey())
		}
		_, err = conn.Write(out)
		for lines := 0; lines < pipeline*r.replyLines && err == nil; {
			var n int
			n, err = conn.Read(in)
			lines += bytes.Count(in[:n], []byte{'\n'})
			err = cmp.Or(err, r.checkReplies(in[:n]))
		}
	}
	return answered, err
}
