// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Files is the paths of a certificate, its key and its authority.
type Files struct{ Cert, Key, CA string }

// In returns paths in a directory.
func In(dir string) Files {
	return Files{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "ca.pem")}
}

// Authority signs certificates for 127.0.0.1, as a server and as a client.
type Authority struct {
	t    testing.TB
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// NewAuthority returns one that nobody else trusts.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t}
	a.cert, a.key = a.sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return a
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, ed25519.PrivateKey) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(a.t, err)
	template.Subject, template.NotAfter = pkix.Name{CommonName: rand.Text()}, time.Now().Add(24*time.Hour)
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = template, private
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	require.NoError(a.t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(a.t, err)
	return cert, private
}

const loopback = "127.0.0.1"

func (a *Authority) issue(host string) (*x509.Certificate, ed25519.PrivateKey) {
	if ip := net.ParseIP(host); ip != nil {
		return a.sign(&x509.Certificate{IPAddresses: []net.IP{ip}})
	}
	return a.sign(&x509.Certificate{DNSNames: []string{host}})
}

// Write issues a certificate into the files.
func (a *Authority) Write(files Files) { a.WriteFor(files, loopback) }

// WriteFor issues one for another name or address.
func (a *Authority) WriteFor(files Files, host string) {
	cert, key := a.issue(host)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	for path, block := range map[string]*pem.Block{
		files.Cert: {Type: "CERTIFICATE", Bytes: cert.Raw}, files.Key: {Type: "PRIVATE KEY", Bytes: keyDER}, files.CA: {Type: "CERTIFICATE", Bytes: a.cert.Raw},
	} {
		require.NoError(a.t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	}
}

// Client returns settings that trust the authority, with a certificate from the
// issuer unless that is nil.
func (a *Authority) Client(issuer *Authority) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: loopback}
	config.RootCAs.AddCert(a.cert)
	if issuer != nil {
		cert, key := issuer.issue(loopback)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key}, nil
		}
	}
	return config
}
