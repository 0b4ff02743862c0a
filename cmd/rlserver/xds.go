package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/rlserver/rlserver/internal/envoy"
)

type xdsFlags struct {
	EnvoyXDS           string            `name:"envoy-xds" placeholder:"HOST:PORT" help:"Get the rules from this control plane, such as Envoy Gateway's."`
	EnvoyXDSNode       string            `name:"envoy-xds-node" default:"default" help:"The node id to give it."`
	EnvoyXDSMetadata   map[string]string `name:"envoy-xds-metadata" mapsep:"," placeholder:"NAME=VALUE,..." help:"That node's metadata."`
	EnvoyXDSHeaders    map[string]string `name:"envoy-xds-headers" mapsep:"," placeholder:"NAME=VALUE,..." help:"Headers to send it."`
	EnvoyXDSCACertFile string            `name:"envoy-xds-ca-cert-file" placeholder:"FILE" help:"Turns on TLS to it, with the authorities that sign its certificate."`
	EnvoyXDSCertFile   string            `name:"envoy-xds-cert-file" placeholder:"FILE" help:"A certificate to show it."`
	EnvoyXDSKeyFile    string            `name:"envoy-xds-key-file" placeholder:"FILE" help:"That certificate's private key."`
	EnvoyXDSServerName string            `name:"envoy-xds-server-name" placeholder:"NAME" help:"The name in its certificate, if not its host's."`
}

func (f *xdsFlags) validateXDS() error {
	switch _, _, err := net.SplitHostPort(f.EnvoyXDS); {
	case f.EnvoyXDS != "" && err != nil:
		return fmt.Errorf("--envoy-xds takes an address such as envoy-gateway:18001, not %q", f.EnvoyXDS)
	case (f.EnvoyXDSCertFile == "") != (f.EnvoyXDSKeyFile == ""):
		return errors.New("--envoy-xds-cert-file and --envoy-xds-key-file go together")
	case f.EnvoyXDSCACertFile == "" && f.EnvoyXDSCertFile+f.EnvoyXDSServerName != "":
		return errors.New("TLS to the control plane needs --envoy-xds-ca-cert-file")
	}
	return nil
}

// xds returns nil if the flags name no control plane.
func (f *xdsFlags) xds() (x *envoy.XDS, err error) {
	if f.EnvoyXDS == "" {
		return nil, nil
	}
	x = &envoy.XDS{Addr: f.EnvoyXDS, NodeID: f.EnvoyXDSNode, NodeMetadata: f.EnvoyXDSMetadata, Headers: f.EnvoyXDSHeaders}
	if f.EnvoyXDSCACertFile != "" {
		x.TLS = f.readTLS
		_, err = f.readTLS()
	}
	return x, err
}

// readTLS is called for each connection, as the files may have been renewed.
func (f *xdsFlags) readTLS() (*tls.Config, error) {
	files := clientCertificates{TLSCACertFile: f.EnvoyXDSCACertFile, TLSCertFile: f.EnvoyXDSCertFile, TLSKeyFile: f.EnvoyXDSKeyFile}
	config, err := files.tlsConfig()
	config.ServerName = f.EnvoyXDSServerName
	return config, err
}
