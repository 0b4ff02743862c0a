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

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/memory"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

var infoSections = []struct {
	title  string
	fields func(*conn) []setting
}{
	{"Server", (*conn).serverInfo},
	{"Clients", (*conn).clientsInfo},
	{"Memory", (*conn).memoryInfo},
	{"Persistence", (*conn).persistenceInfo},
	{"Stats", (*conn).statsInfo},
	{"Replication", func(*conn) []setting { return []setting{{"role", "master"}, {"connected_slaves", "0"}} }},
	{"Cluster", func(c *conn) []setting {
		return []setting{number("cluster_enabled", countTrue(c.server.cluster != nil))}
	}},
	{"Keyspace", (*conn).keyspaceInfo},
}

func (c *conn) info(args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return usertext.Is(arg, name) })
	}
	all := len(args) == 0 || asked("default") || asked("all") || asked("everything")
	if !c.inTransaction { // which may yet be undone
		c.server.stats.report(c.id, &c.tally)
	}

	var sections []string
	for _, section := range infoSections {
		if !all && !asked(section.title) {
			continue
		}
		sections = append(sections, "# "+section.title+"\r\n"+formatSettings(section.fields(c)))
	}
	c.out.Text(strings.Join(sections, "\r\n"))
	return nil
}

func formatSettings(fields []setting) string {
	var text strings.Builder
	for _, field := range fields {
		text.WriteString(field.name + ":" + field.value + "\r\n")
	}
	return text.String()
}

func (c *conn) serverInfo() []setting {
	_, port := c.server.listening()
	uptime := time.Since(c.server.started)
	return []setting{
		{"redis_version", resp.RedisVersion},
		{"rlserver_version", c.server.config.Version},
		{"redis_mode", c.server.mode()},
		{"os", runtime.GOOS + " " + runtime.GOARCH},
		number("arch_bits", strconv.IntSize),
		{"go_version", runtime.Version()},
		number("process_id", os.Getpid()),
		number("tcp_port", port),
		number("server_time_usec", c.server.clock.Now()),
		number("clock_gap_ms", c.server.clock.Gap().Milliseconds()),
		number("uptime_in_seconds", int64(uptime/time.Second)),
		number("uptime_in_days", int64(uptime/(24*time.Hour))),
	}
}

func (c *conn) clientsInfo() []setting {
	open, _ := c.server.clients.count()
	return []setting{
		number("connected_clients", open),
		number("maxclients", c.server.config.MaxClients),
		number("blocked_clients", c.server.stats.blocked.Load()),
	}
}

func (c *conn) memoryInfo() []setting {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:objects"},
		{Name: "/gc/heap/tiny/allocs:objects"},
	}
	metrics.Read(samples)
	used := memory.Held()
	return []setting{
		number("used_memory", used),
		{"used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20))},
		number("used_memory_dataset", c.server.store.Bytes()),
		number("maxmemory", c.server.config.MaxMemory),
		{"maxmemory_policy", c.server.config.memoryPolicy()},
		number("number_of_cached_scripts", c.server.scripts.Len()),
		number("total_allocations", samples[0].Value.Uint64()+samples[1].Value.Uint64()),
	}
}

func (c *conn) persistenceInfo() []setting {
	storage := c.server.storage.Load()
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

func (c *conn) statsInfo() []setting {
	_, received := c.server.clients.count()
	total := c.server.stats.total()
	return []setting{
		number("total_connections_received", received),
		number("rejected_connections", c.server.stats.rejected.Load()),
		number("total_commands_processed", total.commands),
		number("decisions_allowed", total.count(allowed)),
		number("decisions_denied", total.count(denied)),
		number("evicted_keys", c.server.store.Evictions()),
		number("acl_access_denied_auth", c.server.stats.failedLogins.Load()),
		number("scripts_with_undeclared_keys", c.server.stats.undeclared.Load()),
	}
}

func (c *conn) keyspaceInfo() (fields []setting) {
	if !c.user.May(access.Read) {
		return nil
	}
	usage := c.usage()
	for db, keys := range usage.Keys {
		if keys > 0 {
			fields = append(fields, setting{fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, usage.Expiring[db])})
		}
	}
	return fields
}

func (c *conn) usage() shards.Usage {
	if c.inTransaction { // which may hold the locks
		return c.view.Walk().Usage()
	}
	return c.server.store.Walk(c.now).Usage()
}
