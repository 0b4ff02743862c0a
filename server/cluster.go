package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/policy"
)

// prepareCluster makes the node, if there is to be one.
func (s *Server) prepareCluster() error {
	config := s.config.Cluster
	switch {
	case config == nil && s.config.Dir != "" && cluster.IsNodeDirectory(s.config.Dir):
		return fmt.Errorf("%s belongs to a node of a cluster, and has only some of its keys: start it with --cluster-addr", s.config.Dir)
	case config == nil:
		return nil
	case s.config.Dir == "":
		return errors.New("a node of a cluster needs --dir")
	}
	security, err := cluster.LoadSecurity(cluster.SecurityFiles{Secret: config.SecretFile, Cert: config.CertFile, Key: config.KeyFile, CA: config.CAFile})
	if err != nil {
		return err
	}
	addr := config.Addr
	if tcp, ok := config.Listener.Addr().(*net.TCPAddr); addr == "" && ok && tcp.IP.IsUnspecified() {
		return errors.New("--cluster-addr is every address, so --cluster-advertise must say which the other nodes are to use")
	}
	if addr == "" {
		addr = config.Listener.Addr().String()
	}
	if security.Server == nil && (s.config.Password != "" || s.config.PasswordFile != "" || s.config.UsersFile != "") {
		s.config.Logger.Warn("the cluster port has no secret, so any local process can get past the passwords: give --cluster-secret-file")
	}
	s.cluster = cluster.New(cluster.Options{
		Listener: config.Listener, Addr: addr, Peers: config.Peers, Security: security, Lease: config.Lease, Dir: s.config.Dir,
		Store: s.store, Host: clusterHost{s}, Now: s.now, Logger: s.config.Logger, Warn: s.warn,
	})
	return nil
}

// clientAddr is where clients are told to find this node.
func (s *Server) clientAddr() (string, error) {
	hosts, port := s.commands.Hosts, s.commands.Port
	switch {
	case s.config.Cluster.ClientAddr != "":
		return s.config.Cluster.ClientAddr, nil
	case len(hosts) == 0:
		return "", errors.New("a node of a cluster needs a TCP port for clients, or --cluster-advertise-client")
	}
	host, _, err := net.SplitHostPort(s.cluster.Addr)
	if len(hosts) == 1 && !net.ParseIP(hosts[0]).IsUnspecified() {
		host = hosts[0]
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), err
}

// withCluster is a member while serve runs.
func (s *Server) withCluster(stop context.CancelCauseFunc, serve func()) error {
	if s.cluster == nil {
		serve()
		return nil
	}
	clientAddr, err := s.clientAddr()
	if err == nil {
		err = s.cluster.Start(clientAddr, s.storage.Load().WasSalvaged(), stop)
	}
	if err == nil {
		s.config.Logger.Info("listening for other nodes", "node", s.cluster.Addr, "clients", clientAddr)
		serve()
		s.cluster.SayGoodbye()
	}
	return errors.Join(err, s.cluster.Close())
}

// clusterHost is the server as its node needs it.
type clusterHost struct{ server *Server }

func (h clusterHost) NewSession() cluster.Session { return h.server.commands.NewPeer() }

func (h clusterHost) Persist() error { return h.server.storage.Load().Flush() }

func (h clusterHost) FlushScripts() { h.server.scripts.Flush() }

func (h clusterHost) LoadScript(source []byte) {
	if _, err := h.server.scripts.Load(source); err != nil {
		h.server.config.Logger.Warn("cannot load a script that another node has", "error", err.Error())
	}
}

func (h clusterHost) Publish(channel, payload []byte) { h.server.commands.Publish(channel, payload) }

func (h clusterHost) Answer(request []byte) ([]byte, error) { return h.server.survey.Answer(request) }

func (h clusterHost) SetPolicies(policies cluster.Policies) {
	source := "the file of " + policies.From
	if set, err := policy.Parse(source, policies.Text); err != nil {
		h.server.policyFile.isBroken.Store(true)
		h.server.config.Logger.Error("cannot use the cluster's policies; is that node a newer release?", "error", err.Error())
	} else {
		h.server.usePolicies(set, source)
	}
}
