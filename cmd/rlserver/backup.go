package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/tools/archive"
)

// serverAccess shares no variable with the server, whose certificate is not a client's.
type serverAccess struct {
	Addr         string `group:"Connecting" env:"-" default:"127.0.0.1:6379" placeholder:"HOST:PORT" help:"Where clients reach the server, or any node of the cluster; or the path of a Unix socket."`
	User         string `group:"Connecting" placeholder:"NAME" help:"The user to log in as, who must be an admin for a backup or a restore. By default, the default user."`
	Password     string `group:"Connecting" xor:"password" placeholder:"PASSWORD" help:"That user's password."`
	PasswordFile string `group:"Connecting" xor:"password" placeholder:"FILE" help:"A file that holds it, which keeps it out of ps."`
	TLS          bool   `group:"Connecting" env:"-" help:"Use TLS. Each of the next three flags implies it."`
	clientCertificates
}

type clientCertificates struct {
	TLSCACertFile string `group:"Connecting" env:"-" name:"tls-ca-cert-file" placeholder:"FILE" help:"The authority that signed the server's certificate. By default, the system's."`
	TLSCertFile   string `group:"Connecting" env:"-" and:"client" placeholder:"FILE" help:"A certificate to show the server, for mutual TLS."`
	TLSKeyFile    string `group:"Connecting" env:"-" and:"client" placeholder:"FILE" help:"Its private key."`
}

func (a *serverAccess) login() (l archive.Login, err error) {
	l = archive.Login{Addr: a.Addr, User: a.User, Password: a.Password}
	if a.PasswordFile != "" {
		l.Password, err = access.ReadSecret(a.PasswordFile)
	}
	if err == nil && (a.TLS || a.TLSCACertFile != "" || a.TLSCertFile != "") {
		l.TLS, err = a.tlsConfig()
		l.TLS.ServerName, _, _ = net.SplitHostPort(a.Addr)
	}
	return l, err
}

func (a *clientCertificates) tlsConfig() (config *tls.Config, err error) {
	config = new(tls.Config)
	if a.TLSCACertFile != "" {
		config.RootCAs, err = access.ReadAuthorities(a.TLSCACertFile)
	}
	if a.TLSCertFile != "" {
		own, loadErr := tls.LoadX509KeyPair(a.TLSCertFile, a.TLSKeyFile)
		config.Certificates, err = []tls.Certificate{own}, cmp.Or(err, loadErr)
	}
	return config, err
}

// transfer runs a backup or a restore, until it is done or interrupted.
func (a *serverAccess) transfer(title string, run func(context.Context, *archive.Remote) (archive.Summary, error)) (archive.Summary, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	login, err := a.login()
	if err != nil {
		return archive.Summary{}, err
	}
	meter := newMeter(title, os.Stderr)
	defer meter.clear()
	remote, err := archive.Dial(ctx, login, meter.show)
	if err != nil {
		return archive.Summary{}, err
	}
	defer func() { _ = remote.Close() }()
	return run(ctx, remote)
}

func describeKeys(s archive.Summary) string {
	keys := english.Plural(s.Keys, "key", "")
	if s.Accounts == 0 {
		return keys
	}
	return keys + " and " + english.Plural(s.Accounts, "record", "") + " of assignments, usage or per limits"
}

func describeRest(s archive.Summary) string {
	policies := "no policies"
	if s.HasPolicies {
		policies = "the policies"
	}
	code := english.Plural(s.Scripts, "script", "")
	if s.Libraries > 0 {
		code += ", " + english.Plural(s.Libraries, "library", "libraries") + " of functions"
	}
	return code + " and " + policies
}

type backupCommand struct {
	File string `arg:"" help:"The file to write."`
	serverAccess
}

// Run leaves an older file of that name alone unless it succeeds.
func (c *backupCommand) Run() error {
	s, err := c.transfer("Backing up", func(ctx context.Context, r *archive.Remote) (archive.Summary, error) { return r.Backup(ctx, c.File) })
	if err == nil {
		fmt.Printf("Wrote %s (%s): %s, %s.\n", c.File, humanize.Bytes(uint64(s.Bytes)), describeKeys(s), describeRest(s))
	}
	return err
}

type restoreCommand struct {
	File         string `arg:"" help:"A file that backup wrote."`
	Overwrite    bool   `env:"-" help:"Restore into a target that holds keys, assignments or usage, or has other policies or functions. The file's keys and libraries replace those of the same name, and other keys stay."`
	KeepPolicies bool   `env:"-" help:"Leave the target's policies as they are."`
	OnlyDB0      bool   `env:"-" name:"only-db0" help:"Restore only database 0, which is all that a cluster has."`
	serverAccess
}

// Run reads the whole file before it changes anything.
func (c *restoreCommand) Run() error {
	meter := newMeter("Checking", os.Stderr)
	file, err := archive.Open(c.File, meter.show)
	meter.clear()
	if err != nil {
		return err
	}
	s, err := c.transfer("Restoring", func(ctx context.Context, r *archive.Remote) (archive.Summary, error) {
		return r.Restore(ctx, file, archive.Choices{Overwrite: c.Overwrite, KeepPolicies: c.KeepPolicies, OnlyFirstDB: c.OnlyDB0})
	})
	if err == nil {
		fmt.Printf("Restored the keys, %s. The target now holds %s.\n", describeRest(s), describeKeys(s))
	}
	if s.IsMemoryOnly {
		fmt.Fprintln(os.Stderr, "Warning: the target has no --dir, so it refuses durable calls, and loses all this when it stops. "+
			"To keep it, start the target with --dir and restore again.")
	}
	return errors.Join(err, file.Close())
}
