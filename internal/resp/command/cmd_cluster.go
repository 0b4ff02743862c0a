package command

import (
	"crypto/sha1"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/cluster"
)

// errNoCluster is how rueidis, for one, tells a standalone server.
const errNoCluster resp.Error = "ERR This instance has cluster support disabled"

// Every node is shown as a master with no replicas. A node here is both, of
// different slots, which Redis's clients have no word for.
func clusterCommands() []*command {
	ok := inCluster(func(s *Session, _ *cluster.State) { s.out.OK() })
	return inGroup("cluster", []*command{
		{name: "cluster", arity: -2, flags: flagNoScript, summary: "Describes the cluster.", subcommands: []*command{
			{name: "info", arity: 2, run: inCluster(clusterInfo), summary: "Gives the cluster's health."},
			{name: "slots", arity: 2, run: formed(clusterSlots), summary: "Gives each range of slots, and its owner."},
			{name: "shards", arity: 2, run: formed(clusterShards), summary: "Gives each node, and its slots."},
			{name: "nodes", arity: 2, run: formed(clusterNodes), summary: "Gives a line for each node."},
			{name: "myid", arity: 2, run: inCluster(func(s *Session, _ *cluster.State) { s.out.String(nodeID(s.service.Node.Addr)) }), summary: "Gives this node's id."},
			{name: "keyslot", arity: 3, run: clusterKeySlot, usage: "name", summary: "Gives a key's slot."},
		}},
		{name: "readonly", arity: 1, run: ok, summary: "Has no effect: only a key's owner answers."},
		{name: "readwrite", arity: 1, run: ok, summary: "Has no effect."},
	})
}

func inCluster(run func(*Session, *cluster.State)) func(*Session, [][]byte) error {
	return func(s *Session, _ [][]byte) error {
		if s.service.Node == nil {
			return errNoCluster
		}
		run(s, s.service.Node.State())
		return nil
	}
}

// formed keeps a client that starts with the cluster from learning an empty map.
func formed(run func(*Session, *cluster.State)) func(*Session, [][]byte) error {
	return func(s *Session, args [][]byte) error {
		for node := s.service.Node; node != nil && !s.inTransaction() && node.Readiness() != nil && node.MaySoonBeReady(); {
			node.Park()
		}
		return inCluster(run)(s, args)
	}
}

func clusterKeySlot(s *Session, args [][]byte) error {
	if s.service.Node == nil {
		return errNoCluster
	}
	s.out.Int(int64(slot.Of(args[0])))
	return nil
}

func nodeID(member string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(member))) }

func splitAddr(addr string) (host string, port int64) {
	host, text, _ := net.SplitHostPort(addr)
	port, _ = strconv.ParseInt(text, 10, 64)
	return host, port
}

// addrOf returns where this client would reach a member: as in Redis, by TLS if it uses that
// now. A transaction that another node has forwarded is answered as if it did not.
func (s *Session) addrOf(m cluster.Member) (host string, port int64) {
	return splitAddr(m.AddrFor(s.conn != nil && s.conn.UsesTLS()))
}

type slotRange struct {
	first, last int64
	owner       string
}

func slotRanges(state *cluster.State) (ranges []slotRange) {
	for i, p := range state.Partitions {
		if len(ranges) == 0 || ranges[len(ranges)-1].owner != p.Primary {
			ranges = append(ranges, slotRange{first: int64(i * cluster.SlotsPerPartition), owner: p.Primary})
		}
		ranges[len(ranges)-1].last = int64((i+1)*cluster.SlotsPerPartition - 1)
	}
	return ranges
}

func rangesByOwner(state *cluster.State) map[string][]slotRange {
	owned := map[string][]slotRange{}
	for _, r := range slotRanges(state) {
		owned[r.owner] = append(owned[r.owner], r)
	}
	return owned
}

func clusterSlots(s *Session, state *cluster.State) {
	ranges := slotRanges(state)
	s.out.Array(len(ranges))
	for _, r := range ranges {
		host, port := s.addrOf(state.Members[r.owner])
		s.out.Array(3)
		s.out.Int(r.first)
		s.out.Int(r.last)
		s.out.Array(4)
		s.out.String(host)
		s.out.Int(port)
		s.out.String(nodeID(r.owner))
		s.out.Map(0)
	}
}

func clusterShards(s *Session, state *cluster.State) {
	owned := rangesByOwner(state)
	s.out.Array(len(state.Members))
	for _, name := range state.Names() {
		s.out.Map(2)
		s.out.String("slots")
		s.out.Array(2 * len(owned[name]))
		for _, r := range owned[name] {
			s.out.Int(r.first)
			s.out.Int(r.last)
		}
		m := state.Members[name]
		host, _ := s.addrOf(m)
		_, port := splitAddr(m.ClientAddr)
		s.out.String("nodes")
		s.out.Array(1)
		s.out.Map(7 + countTrue(m.TLSAddr != ""))
		s.out.Pair("id", nodeID(name))
		s.out.IntPair("port", port)
		if m.TLSAddr != "" {
			_, tlsPort := splitAddr(m.TLSAddr)
			s.out.IntPair("tls-port", tlsPort)
		}
		s.out.Pair("ip", host)
		s.out.Pair("endpoint", host)
		s.out.Pair("role", "master")
		s.out.IntPair("replication-offset", 0)
		s.out.Pair("health", map[bool]string{true: "online", false: "fail"}[m.IsUp])
	}
}

func clusterNodes(s *Session, state *cluster.State) {
	var text strings.Builder
	owned := rangesByOwner(state)
	for _, name := range state.Names() {
		m, link := state.Members[name], "connected"
		if !m.IsUp {
			link = "disconnected"
		}
		host, port := s.addrOf(m)
		_, clusterPort := splitAddr(name)
		flags := thatApply(word{"myself", name == s.service.Node.Addr}, word{"master", true}, word{"fail", !m.IsUp})
		fmt.Fprintf(&text, "%s %s:%d@%d %s - 0 0 %d %s", nodeID(name), host, port, clusterPort, strings.Join(flags, ","), state.Version, link)
		for _, r := range owned[name] {
			fmt.Fprintf(&text, " %d-%d", r.first, r.last)
		}
		text.WriteString("\n")
	}
	s.out.Text(text.String())
}

func clusterInfo(s *Session, state *cluster.State) {
	status := s.service.Node.Status()
	health := status.Health()
	assigned := len(state.Partitions) * cluster.SlotsPerPartition
	served := (cluster.Partitions - health.Unserved) * cluster.SlotsPerPartition
	s.out.Text(formatSettings([]setting{
		{"cluster_state", map[bool]string{true: "ok", false: "fail"}[status.Problem == ""]},
		number("cluster_slots_assigned", assigned),
		number("cluster_slots_ok", served),
		number("cluster_slots_pfail", 0),
		number("cluster_slots_fail", assigned-served),
		number("cluster_known_nodes", len(state.Members)),
		number("cluster_size", len(rangesByOwner(state))),
		number("cluster_current_epoch", state.Version),
		{"cluster_leader", status.Leader},
		number("cluster_partitions_without_replica", health.Unprotected),
		number("cluster_partitions_moving", health.Changing),
		number("cluster_partitions_in_one_zone", health.InOneZone),
		number("cluster_partitions_lost", state.Lost.All),
		number("cluster_partitions_set_back", state.Lost.Recent),
		number("cluster_protocol", int(state.InForce())),
		number("cluster_settled", countTrue(state.IsSettled() && !status.HasNoQuorum)),
	}))
}

func (service *Service) mode() string {
	if service.Node != nil {
		return "cluster"
	}
	return "standalone"
}
