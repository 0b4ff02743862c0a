package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
)

// Security is how nodes know each other. The zero value trusts loopback, and nothing else.
type Security struct {
	Server *tls.Config
	// Client returns the settings for dialling a host.
	Client func(host string) *tls.Config

	certificates *access.Certificates
}

// SecurityFiles name a secret, or the three for mutual TLS, or none.
type SecurityFiles struct{ Secret, Cert, Key, CA string }

// LoadSecurity reads the files.
func LoadSecurity(files SecurityFiles) (Security, error) {
	switch {
	case files.Cert != "" && files.CA == "":
		return Security{}, errors.New("the nodes' certificates need an authority of their own")
	case files.Cert != "":
		c := &access.Certificates{CertFile: files.Cert, KeyFile: files.Key, CAFile: files.CA, ClientAuth: tls.RequireAndVerifyClientCert}
		return Security{Server: c.ServerConfig(), Client: c.ClientConfig, certificates: c}, c.Load()
	case files.Secret != "":
		secret, err := access.ReadSecret(files.Secret)
		if err != nil {
			return Security{}, err
		}
		return sharedSecret(secret)
	}
	return Security{}, nil
}

// Reload reads the certificates again, if there are any.
func (s Security) Reload() error {
	if s.certificates == nil {
		return nil
	}
	return s.certificates.Load()
}

var (
	errNotLoopback = errors.New("without --cluster-secret-file or cluster certificates, nodes must be on loopback addresses")
	errOtherSecret = errors.New("the other node has a different secret")
)

// sharedSecret returns mutual TLS in which both ends prove that they hold one key,
// which is derived from the secret. So the traffic is private and cannot be altered.
func sharedSecret(secret string) (Security, error) {
	const iterations = 100_000 // anyone who connects sees the public key, and can test guesses
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("rlserver cluster"), iterations, ed25519.SeedSize)
	if err != nil {
		return Security{}, err
	}
	key, template := ed25519.NewKeyFromSeed(seed), &x509.Certificate{NotAfter: time.Now().AddDate(100, 0, 0)}
	public := ed25519.PublicKey(key[ed25519.SeedSize:])
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
		MinVersion:   tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		InsecureSkipVerify: true, // there is no chain or name to verify, only the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errOtherSecret
			}
			return nil
		},
	}
	return Security{Server: config, Client: func(string) *tls.Config { return config }}, err
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// checkAddress refuses an address that others could listen in on.
func (s Security) checkAddress(addr net.Addr) error {
	if s.Server == nil && !isLoopback(addr) {
		return fmt.Errorf("%w, not %s", errNotLoopback, addr)
	}
	return nil
}

// dial connects without a greeting. Unless ip is zero, it stands for the host, which is then not looked up.
func (s Security) dial(ctx context.Context, addr string, ip netip.Addr) (net.Conn, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	if ip.IsValid() {
		addr = net.JoinHostPort(ip.String(), port)
	}
	if s.Server != nil {
		return (&tls.Dialer{Config: s.Client(host)}).DialContext(ctx, "tcp", addr)
	}
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		return s.checkAddress(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(resolved)))
	}}
	return dialer.DialContext(ctx, "tcp", addr)
}

// accept secures a connection that has come in.
func (s Security) accept(conn net.Conn) (net.Conn, error) {
	if s.Server != nil {
		return tls.Server(conn, s.Server), nil
	}
	return conn, s.checkAddress(conn.RemoteAddr())
}
