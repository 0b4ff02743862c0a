//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// visit is what a proxy says of a visitor's request, in about as many headers as a browser sends.
const visit = "Host: rlserver\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0\r\nAccept: application/json\r\n" +
	"Accept-Encoding: gzip, br\r\nX-Forwarded-Host: api.example.com\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Uri: /users/42/orders?page=2\r\n"

const visitWithKey = visit + "X-Forwarded-For: 203.0.113.7\r\nX-Api-Key: key:" + keyNumber + "\r\n"

const httpPolicies = `
api: {limits: {l: token 1000000 0.01}, subject_header: X-Api-Key}
priced:
  limits: {l: token 1000000 0.01}
  subject_header: X-Api-Key
  costs: {"POST /search": 10, "GET /health": 0, "/static/*": 0, DELETE: 5, "GET /users/:id": 2, "GET /users/:id/orders": 3}`

// nginxConfig has empty_gif, since "return" would answer before the limit is checked.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; events {}
http {
	access_log off; keepalive_requests 1000000000;
	client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
	ssl_protocols TLSv1.3; ssl_certificate %[3]s; ssl_certificate_key %[3]s;
	limit_req_zone $http_x_api_key zone=keys:32m rate=1r/m;
	server { listen 127.0.0.1:%[1]d %[2]s; location / { limit_req zone=keys burst=1000000 nodelay; empty_gif; } }
}`

// site is what one table's servers have in common.
type site struct {
	*bench
	certificate string
	// trusting is nil without TLS.
	trusting *tls.Config
}

func (b *bench) overHTTP(ctx context.Context) error {
	nginx, nginxErr := findProgram(b.Nginx)
	ours, policiesErr := b.withPolicies("http", httpPolicies)
	certificate, trusting, err := b.writeCertificate()
	if err := errors.Join(nginxErr, policiesErr, err); err != nil {
		return err
	}
	const subject = `{"subject":"key:` + keyNumber + `","cost":1}`
	login := "X-Rlserver-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("default:a password for the proxy")) + "\r\n"
	for _, s := range []site{{b, certificate, nil}, {b, certificate, trusting}} {
		workloads := []workload{
			s.onNginx(nginx, "GET / HTTP/1.1\r\n"+visitWithKey+"\r\n"),
			s.onOurs("Forward auth", ours, "GET /v1/auth/api HTTP/1.1\r\n"+visitWithKey+"\r\n"),
			s.onOurs("Forward auth, by address", ours, "GET /v1/auth/api HTTP/1.1\r\n"+visit+"X-Forwarded-For: 2001:db8:####:####::7\r\n\r\n"),
			s.onOurs("Forward auth, with costs and a login", ours.with("--requirepass", "a password for the proxy"),
				"GET /v1/auth/priced HTTP/1.1\r\n"+login+visitWithKey+"\r\n"),
			s.onOurs("A JSON check", ours,
				fmt.Sprintf("POST /v1/check/api HTTP/1.1\r\nHost: rlserver\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(subject), subject)),
		}
		title := "HTTP, 100,000 keys"
		if s.trusting != nil {
			title = "HTTPS, 100,000 keys"
		}
		r, err := b.table(ctx, title, workloads, nil, speedColumns[:allocations])
		if err != nil {
			return err
		}
		for i, most := range []float64{1.3, 1.3, 1.3, 1.5} {
			atMost(workloads[1+i].name+" / nginx", r[1+i][cpuMicros]/r[0][cpuMicros], most)
		}
	}
	return nil
}

func (s site) onNginx(path, text string) workload {
	return workload{name: "limit_req", program: program{name: "nginx"}, run: func(ctx context.Context) ([]float64, error) {
		port, err := freePort(ctx)
		security := ""
		if s.trusting != nil {
			security = "ssl"
		}
		config := fmt.Appendf(nil, nginxConfig, port, security, s.certificate)
		if err := errors.Join(err, os.WriteFile(filepath.Join(s.dir, "nginx.conf"), config, 0o600)); err != nil {
			return nil, err
		}
		return s.measure(ctx, exec.CommandContext(ctx, path, "-p", s.dir, "-e", "stderr", "-c", "nginx.conf"), port, text)
	}}
}

func (s site) onOurs(name string, p program, text string) workload {
	if s.trusting != nil {
		p = p.with("--tls-cert-file", s.certificate, "--tls-key-file", s.certificate, "--tls-auth-clients", "no")
	}
	return workload{name: name, program: p, run: func(ctx context.Context) ([]float64, error) {
		port, err := freePort(ctx)
		if err != nil {
			return nil, err
		}
		return s.measure(ctx, exec.CommandContext(ctx, p.path, p.with("--port", "0", "--http", strconv.Itoa(port)).args...), port, text)
	}}
}

// start returns once a server allows the request.
func (s site) start(ctx context.Context, cmd *exec.Cmd, port int, text string) (*process, request, error) {
	if err := s.startOnServerCore(cmd); err != nil {
		return nil, request{}, err
	}
	server := &process{cmd: cmd, program: program{onlyCall: text}}
	r, err := s.probe(ctx, port, text)
	for deadline := time.Now().Add(time.Minute); err != nil && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		r, err = s.probe(ctx, port, text)
	}
	if err != nil {
		server.kill()
	}
	return server, r, err
}

// measure starts a server, warms it up, and then times it.
func (s site) measure(ctx context.Context, cmd *exec.Cmd, port int, text string) ([]float64, error) {
	server, r, err := s.start(ctx, cmd, port, text)
	if err != nil {
		return nil, err
	}
	defer server.kill()
	if s.trusting != nil {
		dialer := &tls.Dialer{Config: s.trusting}
		if _, err := s.timeTLS(ctx, server, r, dialer, port, 1); err != nil {
			return nil, err
		}
		return s.timeTLS(ctx, server, r, dialer, port, 1)
	}
	l, err := newLoad(port, usualConnections, r)
	if err != nil {
		return nil, err
	}
	defer l.close()
	return s.measureSpeed(1)(server, l)
}

// probe sends the request once, checks that it is allowed, and learns its reply's shape.
func (s site) probe(ctx context.Context, port int, text string) (request, error) {
	r := request{isHTTP: true, frame: frame{encoded: []byte(strings.ReplaceAll(text, "#", "0")), lastDigits: []int{strings.LastIndexByte(text, '#')}}}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return r, err
	}
	defer func() { _ = conn.Close() }()
	if s.trusting != nil {
		config := s.trusting.Clone()
		config.ServerName = "127.0.0.1"
		conn = tls.Client(conn, config)
	}
	if _, err := conn.Write(r.frame.encoded); err != nil {
		return r, err
	}
	var raw bytes.Buffer
	reply, err := http.ReadResponse(bufio.NewReader(io.TeeReader(conn, &raw)), nil)
	if err != nil {
		return r, err
	}
	err = reply.Body.Close() // which reads the rest
	r.replyLines = bytes.Count(raw.Bytes(), []byte{'\n'})
	return r, errors.Join(err, r.checkReplies(raw.Bytes()))
}
