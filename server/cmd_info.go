package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/resp"
)

var infoSections = []struct {
	title  string
	fields func(*Server) []setting
}{
	{"Server", (*Server).serverInfo},
	{"Clients", (*Server).clientsInfo},
	{"Memory", (*Server).memoryInfo},
	{"Persistence", func(*Server) []setting { return []setting{{"loading", "0"}, {"aof_enabled", "0"}} }},
	{"Stats", (*Server).statsInfo},
	{"Replication", func(*Server) []setting { return []setting{{"role", "master"}, {"connected_slaves", "0"}} }},
	{"Cluster", func(*Server) []setting { return []setting{{"cluster_enabled", "0"}} }},
	{"Keyspace", (*Server).keyspaceInfo},
}

func (c *conn) info(args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return resp.Is(arg, name) })
	}
	all := len(args) == 0 || asked("default") || asked("all") || asked("everything")
	c.server.stats.report(c.id, &c.tally)

	var sections []string
	for _, section := range infoSections {
		if !all && !asked(section.title) {
			continue
		}
		var text strings.Builder
		text.WriteString("# " + section.title + "\r\n")
		for _, field := range section.fields(c.server) {
			text.WriteString(field.name + ":" + field.value + "\r\n")
		}
		sections = append(sections, text.String())
	}
	c.out.Text(strings.Join(sections, "\r\n"))
	return nil
}

func (s *Server) serverInfo() []setting {
	_, port := s.listening()
	uptime := time.Since(s.started)
	return []setting{
		{"redis_version", redisVersion},
		{"rlserver_version", s.config.Version},
		{"redis_mode", "standalone"},
		{"os", runtime.GOOS + " " + runtime.GOARCH},
		number("arch_bits", strconv.IntSize),
		{"go_version", runtime.Version()},
		number("process_id", os.Getpid()),
		number("tcp_port", port),
		number("server_time_usec", s.clock.Now()),
		number("clock_gap_ms", s.clock.Gap().Milliseconds()),
		number("uptime_in_seconds", int64(uptime/time.Second)),
		number("uptime_in_days", int64(uptime/(24*time.Hour))),
	}
}

func (s *Server) clientsInfo() []setting {
	open, _ := s.connections()
	return []setting{
		number("connected_clients", open),
		number("maxclients", s.config.MaxClients),
		number("blocked_clients", s.stats.blocked.Load()),
	}
}

func (s *Server) memoryInfo() []setting {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/heap/allocs:objects"},
		{Name: "/gc/heap/tiny/allocs:objects"},
	}
	metrics.Read(samples)
	used := samples[0].Value.Uint64() - samples[1].Value.Uint64()
	return []setting{
		number("used_memory", used),
		{"used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20))},
		number("used_memory_dataset", s.store.Usage().Bytes),
		number("total_allocations", samples[2].Value.Uint64()+samples[3].Value.Uint64()),
	}
}

func (s *Server) statsInfo() []setting {
	_, received := s.connections()
	total := s.stats.total()
	return []setting{
		number("total_connections_received", received),
		number("rejected_connections", s.stats.rejected.Load()),
		number("total_commands_processed", total.commands),
		number("decisions_allowed", total.allowed),
		number("decisions_denied", total.denied),
	}
}

func (s *Server) keyspaceInfo() (fields []setting) {
	for db, keys := range s.store.Usage().Keys {
		if keys > 0 {
			fields = append(fields, setting{fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%[1]d,avg_ttl=0", keys)})
		}
	}
	return fields
}
