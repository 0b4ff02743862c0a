package server

import (
	"crypto/sha1"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/slot"
)

// errNoCluster is how rueidis, for one, tells a standalone server.
const errNoCluster resp.Error = "ERR This instance has cluster support disabled"

// Every node is shown as a master with no replicas. A node here is both, of
// different slots, which Redis's clients have no word for.
func clusterCommands() []*command {
	ok := inCluster(func(c *conn, _ *cluster.State) { c.out.OK() })
	return inGroup("cluster", []*command{
		{name: "cluster", arity: -2, flags: flagNoScript, summary: "Describes the cluster.", subcommands: []*command{
			{name: "info", arity: 2, run: inCluster((*conn).clusterInfo), summary: "Gives the cluster's health."},
			{name: "slots", arity: 2, run: formed((*conn).clusterSlots), summary: "Gives each range of slots, and its owner."},
			{name: "shards", arity: 2, run: formed((*conn).clusterShards), summary: "Gives each node, and its slots."},
			{name: "nodes", arity: 2, run: formed((*conn).clusterNodes), summary: "Gives a line for each node."},
			{name: "myid", arity: 2, run: inCluster(func(c *conn, _ *cluster.State) { c.out.String(nodeID(c.server.cluster.Addr)) }), summary: "Gives this node's id."},
			{name: "keyslot", arity: 3, run: (*conn).clusterKeySlot, usage: "name", summary: "Gives a key's slot."},
		}},
		{name: "readonly", arity: 1, run: ok, summary: "Has no effect: only a key's owner answers."},
		{name: "readwrite", arity: 1, run: ok, summary: "Has no effect."},
	})
}

func inCluster(run func(*conn, *cluster.State)) func(*conn, [][]byte) error {
	return func(c *conn, _ [][]byte) error {
		if c.server.cluster == nil {
			return errNoCluster
		}
		run(c, c.server.cluster.State())
		return nil
	}
}

// formed keeps a client that starts with the cluster from learning an empty map.
func formed(run func(*conn, *cluster.State)) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		for node := c.server.cluster; node != nil && !c.inTransaction && node.Readiness() != nil && node.MaySoonBeReady(); {
			node.Park()
		}
		return inCluster(run)(c, args)
	}
}

func (c *conn) clusterKeySlot(args [][]byte) error {
	if c.server.cluster == nil {
		return errNoCluster
	}
	c.out.Int(int64(slot.Of(args[0])))
	return nil
}

func nodeID(member string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(member))) }

func splitAddr(addr string) (host string, port int64) {
	host, text, _ := net.SplitHostPort(addr)
	port, _ = strconv.ParseInt(text, 10, 64)
	return host, port
}

type slotRange struct {
	first, last int64
	owner       string
}

func slotRanges(s *cluster.State) (ranges []slotRange) {
	for i, p := range s.Partitions {
		if len(ranges) == 0 || ranges[len(ranges)-1].owner != p.Primary {
			ranges = append(ranges, slotRange{first: int64(i * cluster.SlotsPerPartition), owner: p.Primary})
		}
		ranges[len(ranges)-1].last = int64((i+1)*cluster.SlotsPerPartition - 1)
	}
	return ranges
}

func rangesByOwner(s *cluster.State) map[string][]slotRange {
	owned := map[string][]slotRange{}
	for _, r := range slotRanges(s) {
		owned[r.owner] = append(owned[r.owner], r)
	}
	return owned
}

func (c *conn) clusterSlots(s *cluster.State) {
	ranges := slotRanges(s)
	c.out.Array(len(ranges))
	for _, r := range ranges {
		host, port := splitAddr(s.Members[r.owner].ClientAddr)
		c.out.Array(3)
		c.out.Int(r.first)
		c.out.Int(r.last)
		c.out.Array(4)
		c.out.String(host)
		c.out.Int(port)
		c.out.String(nodeID(r.owner))
		c.out.Map(0)
	}
}

func (c *conn) clusterShards(s *cluster.State) {
	owned := rangesByOwner(s)
	c.out.Array(len(s.Members))
	for _, name := range s.Names() {
		c.out.Map(2)
		c.out.String("slots")
		c.out.Array(2 * len(owned[name]))
		for _, r := range owned[name] {
			c.out.Int(r.first)
			c.out.Int(r.last)
		}
		host, port := splitAddr(s.Members[name].ClientAddr)
		c.out.String("nodes")
		c.out.Array(1)
		c.out.Map(7)
		c.out.Pair("id", nodeID(name))
		c.out.IntPair("port", port)
		c.out.Pair("ip", host)
		c.out.Pair("endpoint", host)
		c.out.Pair("role", "master")
		c.out.IntPair("replication-offset", 0)
		c.out.Pair("health", map[bool]string{true: "online", false: "fail"}[s.Members[name].IsUp])
	}
}

func (c *conn) clusterNodes(s *cluster.State) {
	var text strings.Builder
	owned := rangesByOwner(s)
	for _, name := range s.Names() {
		m, link := s.Members[name], "connected"
		if !m.IsUp {
			link = "disconnected"
		}
		host, port := splitAddr(m.ClientAddr)
		_, clusterPort := splitAddr(name)
		flags := thatApply(word{"myself", name == c.server.cluster.Addr}, word{"master", true}, word{"fail", !m.IsUp})
		fmt.Fprintf(&text, "%s %s:%d@%d %s - 0 0 %d %s", nodeID(name), host, port, clusterPort, strings.Join(flags, ","), s.Version, link)
		for _, r := range owned[name] {
			fmt.Fprintf(&text, " %d-%d", r.first, r.last)
		}
		text.WriteString("\n")
	}
	c.out.Text(text.String())
}

func (c *conn) clusterInfo(s *cluster.State) {
	status, health := c.server.cluster.Status(), s.Health()
	assigned := len(s.Partitions) * cluster.SlotsPerPartition
	served := (cluster.Partitions - health.Unserved) * cluster.SlotsPerPartition
	c.out.Text(formatSettings([]setting{
		{"cluster_state", map[bool]string{true: "ok", false: "fail"}[status.Problem == ""]},
		number("cluster_slots_assigned", assigned),
		number("cluster_slots_ok", served),
		number("cluster_slots_pfail", 0),
		number("cluster_slots_fail", assigned-served),
		number("cluster_known_nodes", len(s.Members)),
		number("cluster_size", len(rangesByOwner(s))),
		number("cluster_current_epoch", s.Version),
		{"cluster_leader", status.Leader},
		number("cluster_partitions_without_replica", health.Unprotected),
		number("cluster_partitions_moving", health.Changing),
		number("cluster_settled", countTrue(s.IsSettled())),
	}))
}

func (s *Server) mode() string {
	if s.cluster != nil {
		return "cluster"
	}
	return "standalone"
}
