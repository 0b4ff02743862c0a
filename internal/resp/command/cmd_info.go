package command

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/memory"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/shards"
)

// commandStatsTitle is of the one section that is not shown by default.
const commandStatsTitle = "Commandstats"

var infoSections = []struct {
	title  string
	fields func(*Session) []setting
}{
	{"Server", serverInfo},
	{"Clients", clientsInfo},
	{"Memory", memoryInfo},
	{"Persistence", persistenceInfo},
	{"Stats", statsInfo},
	{"Replication", func(*Session) []setting { return []setting{{"role", "master"}, {"connected_slaves", "0"}} }},
	{"CPU", cpuInfo},
	{commandStatsTitle, commandStatsInfo},
	{"Cluster", func(s *Session) []setting {
		return []setting{number("cluster_enabled", countTrue(s.service.Node != nil))}
	}},
	{"Keyspace", keyspaceInfo},
}

func info(s *Session, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return usertext.Is(arg, name) })
	}
	usual, all := len(args) == 0 || asked("default"), asked("all") || asked("everything")
	if !s.inTransaction() { // which may yet be undone
		s.service.Engine.Report(&s.caller)
	}

	var sections []string
	for _, section := range infoSections {
		if !all && !asked(section.title) && (!usual || section.title == commandStatsTitle) {
			continue
		}
		sections = append(sections, "# "+section.title+"\r\n"+formatSettings(section.fields(s)))
	}
	s.out.Text(strings.Join(sections, "\r\n"))
	return nil
}

func formatSettings(fields []setting) string {
	var text strings.Builder
	for _, field := range fields {
		text.WriteString(field.name + ":" + field.value + "\r\n")
	}
	return text.String()
}

func serverInfo(s *Session) []setting {
	uptime := time.Since(s.service.Started)
	return []setting{
		{"redis_version", resp.RedisVersion},
		{"rlserver_version", s.service.Version},
		{"redis_mode", s.service.mode()},
		{"os", runtime.GOOS + " " + runtime.GOARCH},
		number("arch_bits", strconv.IntSize),
		{"go_version", runtime.Version()},
		number("process_id", os.Getpid()),
		{"run_id", s.service.runID},
		number("tcp_port", s.service.Port),
		number("server_time_usec", s.service.Clock.Now()),
		number("clock_gap_ms", s.service.Clock.Gap().Milliseconds()),
		number("uptime_in_seconds", int64(uptime/time.Second)),
		number("uptime_in_days", int64(uptime/(24*time.Hour))),
	}
}

func clientsInfo(s *Session) []setting {
	stats := s.service.Stats()
	return []setting{
		number("connected_clients", stats.Open),
		number("maxclients", s.service.MaxClients),
		number("blocked_clients", stats.Blocked),
	}
}

func memoryInfo(s *Session) []setting {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:objects"},
		{Name: "/gc/heap/tiny/allocs:objects"},
	}
	metrics.Read(samples)
	used := memory.Held()
	libraries, functions := s.service.Scripts.Libraries().Count()
	return []setting{
		number("used_memory", used),
		{"used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20))},
		number("used_memory_dataset", s.service.Engine.Store.Bytes()),
		number("maxmemory", s.service.Engine.Store.Bound()),
		{"maxmemory_policy", s.service.memoryPolicy()},
		number("number_of_cached_scripts", s.service.Scripts.Len()),
		number("number_of_functions", functions),
		number("number_of_libraries", libraries),
		number("total_allocations", samples[0].Value.Uint64()+samples[1].Value.Uint64()),
	}
}

func persistenceInfo(s *Session) []setting {
	storage := s.service.Storage()
	if storage == nil {
		return []setting{{"loading", "0"}, {"aof_enabled", "0"}, {"storage_status", "off"}}
	}
	status, outcome, cause := storage.Status(), "ok", ""
	if status.Err != nil {
		outcome, cause = "err", strings.Join(strings.Fields(status.Err.Error()), " ")
	}
	return []setting{
		{"loading", "0"},
		{"aof_enabled", "1"},
		{"aof_last_write_status", outcome},
		number("rdb_bgsave_in_progress", countTrue(status.IsSaving)),
		number("rdb_last_save_time", status.LastSave.Unix()),
		{"storage_status", outcome},
		{"storage_error", cause},
		number("storage_errors", status.Errors),
		number("storage_write_lag_ms", status.WriteLag.Milliseconds()),
		number("storage_sync_lag_ms", status.SyncLag.Milliseconds()),
		number("storage_bytes", status.Bytes),
	}
}

func statsInfo(s *Session) []setting {
	stats, total := s.service.Stats(), s.service.Engine.Total()
	return []setting{
		number("total_connections_received", stats.Accepted),
		number("rejected_connections", stats.Rejected),
		number("total_commands_processed", total.Commands),
		number("total_net_input_bytes", s.service.traffic.sum(func(t *traffic) *atomic.Int64 { return &t.received })),
		number("total_net_output_bytes", s.service.traffic.sum(func(t *traffic) *atomic.Int64 { return &t.sent })),
		number("decisions_allowed", total.Count(engine.Allowed)),
		number("decisions_denied", total.Count(engine.Denied)),
		number("expired_keys", s.service.Engine.Store.Expirations()),
		number("evicted_keys", s.service.Engine.Store.Evictions()),
		number("acl_access_denied_auth", s.service.Gate.FailedLogins()),
		number("scripts_with_undeclared_keys", stats.Undeclared),
	}
}

func keyspaceInfo(s *Session) (fields []setting) {
	if !s.caller.User.May(access.Read) {
		return nil
	}
	usage := s.usage()
	for db, keys := range usage.Keys {
		if keys > 0 {
			fields = append(fields, setting{fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, usage.Expiring[db])})
		}
	}
	return fields
}

func (s *Session) usage() shards.Usage {
	if s.inTransaction() { // which may hold the locks
		return s.view.Walk().Usage()
	}
	return s.service.Engine.Store.Walk(s.caller.Now).Usage()
}
