package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/shards"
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
		Listener: config.Listener, Addr: addr, IP: config.IP, Peers: config.Peers, Security: security, Lease: config.Lease, Zone: config.Zone,
		Dir: s.config.Dir, Salvage: s.config.Salvage, Store: s.store, Log: s.changes, Host: clusterHost{s}, Now: s.now, Logger: s.config.Logger, Warn: s.warn,
	})
	s.scripts.ShareLibraries = s.cluster.ShareLibraries
	return nil
}

// arrival says where clients are told to find this node, and what it has found on its disk.
func (s *Server) arrival() (cluster.Arrival, error) {
	config, storage, hosts := s.config.Cluster, s.storage.Load(), s.commands.Hosts
	a := cluster.Arrival{ClientAddr: config.ClientAddr, TLSAddr: config.ClientTLSAddr, Lineage: storage.Lineage(), IsSalvaged: storage.WasSalvaged()}
	switch {
	case a.ClientAddr != "":
		return a, nil
	case len(hosts) == 0:
		return a, errors.New("a node of a cluster needs a TCP port for clients, or --cluster-advertise-client")
	}
	host, _, err := net.SplitHostPort(s.cluster.Addr)
	if len(hosts) == 1 && !net.ParseIP(hosts[0]).IsUnspecified() {
		host = hosts[0]
	}
	a.ClientAddr = net.JoinHostPort(host, strconv.Itoa(s.commands.Port))
	if a.TLSAddr == "" && config.TLSPort != 0 {
		a.TLSAddr = net.JoinHostPort(host, strconv.Itoa(config.TLSPort))
	}
	return a, err
}

// withCluster is a member while serve runs.
func (s *Server) withCluster(stop context.CancelCauseFunc, serve func()) error {
	if s.cluster == nil {
		serve()
		return nil
	}
	arrival, err := s.arrival()
	if err == nil {
		err = s.cluster.Start(arrival, stop)
	}
	if err == nil {
		s.config.Logger.Info("listening for other nodes", "node", s.cluster.Addr, "clients", arrival.ClientAddr)
		serve()
		s.cluster.SayGoodbye()
	}
	return errors.Join(err, s.cluster.Close())
}

// clusterHost is the server as its node needs it.
type clusterHost struct{ server *Server }

func (h clusterHost) NewSession() cluster.Session { return h.server.commands.NewPeer() }

func (h clusterHost) AwaitDurable(ctx context.Context, number uint64) error {
	return h.server.storage.Load().AwaitDurable(ctx, number)
}

func (h clusterHost) IsDiskFailing() bool { return h.server.storage.Load().Status().Err != nil }

func (h clusterHost) HasOtherPolicies() bool { return h.server.hasOtherPolicies() }

func (h clusterHost) FlushScripts() { h.server.scripts.Flush() }

func (h clusterHost) LoadScript(source []byte) {
	if _, err := h.server.scripts.Load(source); err != nil {
		h.server.config.Logger.Warn("cannot load a script that another node has", "error", err.Error())
	}
}

func (h clusterHost) Libraries() map[string][]byte { return h.server.scripts.Libraries().Sources() }

func (h clusterHost) SetLibraries(sources map[string][]byte, reloaded []string) {
	if err := h.server.scripts.AdoptLibraries(slices.Collect(maps.Values(sources)), reloaded); err != nil {
		h.server.config.Logger.Error("cannot load the cluster's libraries, so no function runs here", "error", err.Error())
		_ = h.server.scripts.SetLibraries(nil) // rather than run stale ones
	}
}

func (h clusterHost) Publish(channel, payload []byte) { h.server.commands.Publish(channel, payload) }

func (h clusterHost) Answer(request []byte) ([]byte, error) { return h.server.survey.Answer(request) }

func (h clusterHost) SetPolicies(policies cluster.Policies) {
	s, source := h.server, policies.Source()
	set, err := s.policyFile.parse(source, policies.Text)
	if err != nil {
		s.policyFile.isBroken.Store(true)
		s.config.Logger.Error("cannot use the cluster's policies; is that node a newer release?", "error", err.Error())
		return
	}
	if policies.From == s.cluster.Addr && s.policyFile.isProposed.Swap(false) {
		s.logPolicyChanges(s.policies.Load(), set, s.config.PoliciesFile)
	}
	s.usePolicies(set, source)
}

func (h clusterHost) VetPolicies(text []byte) (isFit bool, err error) {
	s := h.server
	set, err := s.policyFile.parse(s.config.PoliciesFile, text)
	if err == nil {
		err = s.vetPolicies(set, s.config.PoliciesFile)
	}
	if errors.Is(err, shards.ErrNotUpgraded) && set.DeclinesFingerprints() { // it is tried again, until it is in force
		s.engine.HoldFingerprints(10 * algorithms.Second)
	}
	switch {
	case fault.Is[engine.StrandingError](err):
		s.policyFile.isBroken.Store(true)
		s.config.Logger.Error("the policies were not reloaded, and the old ones stay in force", "error", err.Error())
		return false, nil
	case errors.Is(err, shards.ErrNotUpgraded):
		s.warn("the policies file drops, renames or retires something, so it waits until every node is up on this release")
	}
	s.policyFile.isProposed.Store(err == nil)
	return err == nil, err
}
