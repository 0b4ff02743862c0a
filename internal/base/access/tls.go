package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
)

// Certificates are TLS settings from files, which can be read again while in use.
type Certificates struct {
	CertFile, KeyFile string
	// CAFile, unless empty, holds the authorities that sign clients' certificates.
	CAFile     string
	ClientAuth tls.ClientAuthType

	current atomic.Pointer[tls.Config]
}

// Load reads the files, for handshakes from now on. After an error, those that
// were read before stay in use.
func (c *Certificates) Load() error {
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return fmt.Errorf("cannot load the certificate %s with the key %s: %w", c.CertFile, c.KeyFile, err)
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientAuth: c.ClientAuth, MinVersion: tls.VersionTLS12,
		// A resumed session would outlast the removal of its authority.
		SessionTicketsDisabled: c.ClientAuth != tls.NoClientCert,
	}
	if c.CAFile != "" {
		config.ClientCAs, err = ReadAuthorities(c.CAFile)
		if err != nil {
			return err
		}
		config.RootCAs = config.ClientCAs
	}
	c.current.Store(config)
	return nil
}

// ReadAuthorities reads certificates in PEM.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	authorities, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load the certificate authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("found no PEM certificate in %s", path)
	}
	return pool, nil
}

// ClientConfig returns the present settings, for dialling a host that the same
// authorities vouch for.
func (c *Certificates) ClientConfig(host string) *tls.Config {
	config := c.current.Load().Clone()
	config.ServerName = host
	return config
}

// ServerConfig returns settings that follow each Load.
func (c *Certificates) ServerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load(), nil }}
}
