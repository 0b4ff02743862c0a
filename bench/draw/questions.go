package main

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// questions are in the order of the page. A name is that of the markers and of the chart's file.
var questions = []struct {
	name   string
	answer func(*reader) (table, chart)
}{
	{"throughput", throughput},
	{"commands", commands},
	{"peers", peers},
	{"latency", latency},
	{"memory", memory},
	{"scripts", scripts},
	{"transactions", transactions},
	{"ids", ids},
	{"durable", durable},
	{"beside-durable", besideDurable},
	{"plans", plans},
	{"export", export},
	{"ledger", ledger},
	{"ledger-export", ledgerExport},
	{"storage", storage},
	{"cluster", cluster},
	{"outbound", outbound},
	{"apps", apps},
	{"http", overHTTP},
	{"envoy", envoy},
	{"replay", replay},
	{"rest", rest},
}

// The benchmark's names for its commonest workloads, columns and servers.
const (
	token, storedToken, lua    = "RL.TOKEN", "RL.TOKEN, --dir, --http", "Lua token bucket"
	cpu, perSecond, bytesAdded = "CPU µs each", "decisions/s", "less the empty server"
	ratelimit                  = "envoyproxy/ratelimit"
)

var percentileColumns = []string{"p50 µs", "p99 µs", "p99.9 µs"}

const (
	floor           = "Floor"
	throughputTitle = "Decisions a second on one core (more is better)"
)

func perCore(cpuMicros float64) float64 { return 1e6 / cpuMicros }

// latencyTable takes the part whose rate it states.
func latencyTable(r *reader, part string) table {
	return table{corner: "At " + humanize.Comma(int64(r.saved[part].Rate)) + " calls a second", columns: percentileColumns}
}

func throughput(r *reader) (table, chart) {
	deep, mixed, shallow := r.from("pipelined", "Pipeline of 64"), r.from("mixed", "Six rules"), r.from("shallow", "Pipeline of 8")
	single, many := r.from("single", "No pipelining"), r.from("connections", "1,000 connections")
	t := table{corner: "Decisions a second on one core", columns: []string{"rlserver", floor, "Redis, Lua token bucket", "Redis, built-in counter"}}
	add := func(label string, s source, script float64, counter string) {
		t.add(label, perCore(s.ours(token, cpu)), perCore(s.figure("floor", token, cpu)), perCore(script), perCore(s.redis(counter, cpu)))
	}
	add("Pipeline of 64", deep, deep.redis(lua, cpu), "INCREX")
	add("Pipeline of 8", shallow, shallow.redis(lua, cpu), "INCREX")
	add("No pipelining", single, single.redis(lua, cpu), "INCR")
	add("No pipelining, 1,000 connections", many, blank, "INCR")
	for _, row := range []struct{ label, title string }{{"Pipeline of 64, TLS", "pipeline of 64,"}, {"No pipelining, TLS", "pipeline of 1,"}} {
		s := r.from("tls", row.title)
		t.add(row.label, perCore(s.ours(token, cpu)), blank, perCore(s.redis(lua, cpu)), perCore(s.redis("INCR", cpu)))
	}
	t.add("Pipeline of 64, mixed", perCore(mixed.ours("RL.TOKEN, RL.SWC and RL.FIXED", cpu)), blank, blank, perCore(mixed.redis("INCREX", cpu)))
	return t, chart{throughputTitle, t.rowPanels(0, 1, 2)}
}

func commands(r *reader) (table, chart) {
	s := r.from("calls", "Each kind")
	t := table{corner: "In a pipeline of 64", columns: []string{"CPU µs per call", "In floors", "Allocations per call"}}
	for _, name := range []string{
		token, "RL.SWC", "CL.THROTTLE", "RL.ALL, TOKEN and SWC", "RL.CHECK, one limit", "RL.CHECK, two limits",
		"RL.CHECK, two limits and an assigned plan, with --dir", "RL.CHECK, five limits", checkWithID,
		"RL.LOG, allowed 20 in 100 ms", "RL.LOG, denied at 20", "RL.ACQUIRE",
	} {
		command, rest, hasMore := strings.Cut(name, ",")
		label := "`" + command + "`"
		if hasMore {
			label += "," + rest
		}
		t.add(label, s.ours(name, cpu), s.ours(name, cpu)/s.figure("floor", token, cpu), s.ours(name, "allocations each"))
	}
	return t, chart{"The cost of each command (less is better)", t.columnPanels(0)}
}

func peers(r *reader) (table, chart) {
	deep, single, size := r.from("peers", "pipeline of 64,"), r.from("peers", "pipeline of 1,"), r.from("peers", "memory")
	t := table{corner: "Server", columns: []string{"CPU µs, pipeline of 64", "CPU µs, no pipelining", "Bytes per key", "MB when empty"}}
	for _, row := range []struct{ label, server, workload string }{
		{"rlserver, `CL.THROTTLE`", "rlserver", "CL.THROTTLE"},
		{"throttlecrab, `THROTTLE`", "throttlecrab", "THROTTLE"},
		{"Redis, Lua token bucket", "Redis", lua},
		{"Valkey, Lua token bucket", "Valkey", lua},
		{"Redis, a bare `INCR`", "Redis", "INCR"},
		{"Valkey, a bare `INCR`", "Valkey", "INCR"},
	} {
		figure := func(s source, column string) float64 { return s.figure(row.server, row.workload, column) }
		t.add(row.label, figure(deep, cpu), figure(single, cpu), figure(size, bytesAdded), size.emptyMB(row.server, row.workload))
	}
	t.add("rlserver, `RL.TOKEN`", deep.ours(token, cpu), single.ours(token, cpu), blank, blank)
	t.add("rlserver, `RL.CHECK` with two limits and an id", deep.ours(checkWithID, cpu), single.ours(checkWithID, cpu), blank, blank)
	return t, chart{"rlserver and its peers (less is better)", t.columnPanels(0, 1, 2)}
}

// emptyMB is for a table of a million keys, where a byte for each is a megabyte.
func (s source) emptyMB(server, workload string) float64 {
	return s.figure(server, workload, "bytes per key") - s.figure(server, workload, bytesAdded)
}

func latency(r *reader) (table, chart) {
	steady, churn := r.from("latency", "Latency"), r.from("churn", "Latency")
	t := latencyTable(r, "latency")
	t.add("rlserver", steady.percentiles("rlserver", token)...)
	t.add("Redis, Lua", steady.percentiles("Redis", lua)...)
	t.add("rlserver with `--dir`", churn.percentiles("rlserver", storedToken+", quiet")...)
	t.add("rlserver with `--dir`, under churn", churn.percentiles("rlserver", storedToken)...)
	t.add("Redis, Lua, under churn", churn.percentiles("Redis", lua)...)
	return t, chart{"How long a call waits for its reply (less is better)", t.columnPanels(0, 1, 2)}
}

func memory(r *reader) (table, chart) {
	keys, scale, idle, flood := r.from("memory", "Resident"), r.from("scale", "Many keys"), r.from("idle", "idle"), r.from("flood", "--maxmemory 64mb")
	const exhausted = 10_000
	t := table{corner: "Resident memory", columns: []string{"rlserver", "Redis"}}
	t.add("Bytes per key, among a million", keys.ours(token, bytesAdded), keys.redis(lua, bytesAdded))
	t.add("Bytes per key, among ten million", scale.ours("RL.TOKEN, 10,000,000 keys", bytesAdded), blank)
	objects := r.from("objects", "Resident")
	t.add("Bytes per key with a log of 5 entries", objects.ours("RL.LOG, 5 entries", "bytes per key"), blank)
	t.add("Bytes per key with one lease", objects.ours("RL.ACQUIRE, one lease", "bytes per key"), blank)
	t.add("KB per idle connection", idle.ours(token, "resident KB each"), idle.redis("INCR", "resident KB each"))
	t.add("MB for an empty server", keys.emptyMB("rlserver", token), keys.emptyMB("Redis", lua))
	t.add("MB at the peak of a flood", flood.ours(token, "peak resident MB"), blank)
	t.add("MB at the peak of a flood, with `--dir`", flood.ours(storedToken, "peak resident MB"), blank)
	t.add("Exhausted keys that a flood set free", exhausted-min(flood.ours(token, "still denied"), flood.ours(storedToken, "still denied")), blank)
	return t, chart{"Memory (less is better)", t.rowPanels(0, 4, 5)}
}

// sameWork is a table of work that both servers do alike.
type sameWork struct{ table }

func newSameWork(corner string) *sameWork {
	return &sameWork{table{corner: corner, columns: []string{"Pipeline of 64: rlserver", "Redis", "Speed-up", "No pipelining: rlserver", "Redis", "Speed-up"}}}
}

func (t *sameWork) addFrom(r *reader, part string, names ...string) {
	deep, single := r.from(part, "pipeline of 64,"), r.from(part, "pipeline of 1,")
	for _, name := range names {
		var values []float64
		for _, s := range []source{deep, single} {
			ours, theirs := s.ours(name, cpu), s.redis(name, cpu)
			values = append(values, ours, theirs, theirs/ours)
		}
		t.add(name, values...)
	}
}

func scripts(r *reader) (table, chart) {
	t := newSameWork("CPU µs per call")
	t.addFrom(r, "scripts", lua, "Lua token bucket, by FCALL", "Lua fixed window", "Lua sliding log", "Lua window on HEXPIRE")
	t.addFrom(r, "libraries", "limits, fixed window", "limits, moving window", "limits, sliding window", "rate-limiter-flexible", "rate-limit-redis", "redis_rate")
	panels := t.columnPanels(2, 5)
	for i, title := range []string{"Pipeline of 64", "No pipelining"} {
		panels[i].title = title
		panels[i].add("Redis, with the same script", 1)
	}
	return t.table, chart{"A script's speed on rlserver, as a multiple of Redis's (more is better)", panels}
}

func transactions(r *reader) (table, chart) {
	t := newSameWork("CPU µs per transaction")
	t.addFrom(r, "transactions", "MULTI, fixed window", "MULTI, sliding log")
	return t.table, chart{}
}

func ids(r *reader) (table, chart) {
	const withID = "RL.TOKEN, a fresh ID"
	speed, size := r.from("ids", "pipeline of 64"), r.from("ids", "Resident")
	t := table{corner: "In a pipeline of 64", columns: []string{"CPU µs per call", "Bytes per id"}}
	t.add("Without an id", speed.ours(token, cpu), blank)
	t.add("With a new `ID`", speed.ours(withID, cpu), size.ours(withID, "bytes per id"))
	t.add("With a new `ID` and `DURABLE`", blank, size.ours("RL.FIXED for a month, a fresh ID, DURABLE", "bytes per id"))
	return t, chart{"The cost of an id (less is better)", t.columnPanels(0, 1)}
}

func durable(r *reader) (table, chart) {
	deep, single := r.from("durable", "pipeline of 64,"), r.from("durable", "pipeline of 1,")
	t := table{corner: "Decisions a second", columns: []string{"Pipeline of 64", "No pipelining"}}
	add := func(label, server, workload string) {
		t.add(label, deep.figure(server, workload, perSecond), single.figure(server, workload, perSecond))
	}
	add("rlserver, `DURABLE`", "rlserver", "RL.TOKEN, DURABLE")
	add("rlserver, `DURABLE` and a new `ID`", "rlserver", "RL.TOKEN, a fresh ID, DURABLE")
	add("Redis, Lua, `appendfsync always`", "Redis", lua+", appendfsync always")
	return t, chart{"Durable decisions a second (more is better)", t.columnPanels(0, 1)}
}

func besideDurable(r *reader) (table, chart) {
	s, t := r.from("durable", "Latency"), latencyTable(r, "durable")
	t.add("Plain calls alone", s.percentiles("rlserver", token)...)
	t.add("Plain calls beside 50 durable clients", s.percentiles("rlserver", "RL.TOKEN, beside 50 DURABLE clients")...)
	t.add("Durable calls", s.percentiles("rlserver", "RL.TOKEN, DURABLE")...)
	return t, chart{"The latency of plain and durable calls (less is better)", t.columnPanels(0, 1)}
}

func plans(r *reader) (table, chart) {
	s := r.from("plans", "Checks")
	t := table{corner: "`RL.CHECK` in a pipeline of 64", columns: []string{"CPU µs per call"}}
	t.add("The policy has no plans", s.ours("RL.CHECK, no new field", cpu))
	t.add("It has plans, but none is assigned", s.ours("RL.CHECK, plans but no assignments", cpu))
	t.add("Every subject has a plan", s.ours("each subject has a plan", cpu))
	t.add("Every subject has its own rule", s.ours("each has a rule of its own", cpu))
	return t, chart{"The cost of plans (less is better)", t.columnPanels(0)}
}

func export(r *reader) (table, chart) {
	const exporting = "RL.TOKEN, while exporting"
	s, t := r.from("export", "export"), latencyTable(r, "export")
	t.columns = slices.Concat(t.columns, []string{"Seconds to export", "MB that the server grows"})
	t.add("With no export", append(s.percentiles("rlserver", token), blank, blank)...)
	t.add("During an export", append(s.percentiles("rlserver", exporting), s.ours(exporting, "export, s"), s.ours(exporting, "server's growth, MB"))...)
	return t, chart{"The latency of other calls during an export (less is better)", t.columnPanels(0, 1, 2)}
}

func ledger(r *reader) (table, chart) {
	s := r.from("ledger", "Charges")
	t := table{corner: "A durable charge in a pipeline of 64", columns: []string{"CPU µs", "Bytes logged", "CPU µs, a day's first", "Bytes logged, a day's first", "Bytes of memory for each day"}}
	for _, name := range []string{"day 1", "day 400"} {
		perDay := blank
		if name != "day 1" {
			perDay = s.ours(name, "memory per day")
		}
		t.add("On "+name, s.ours(name, cpu), s.ours(name, "bytes each"), s.ours(name, "first, CPU µs"), s.ours(name, "first, bytes"), perDay)
	}
	return t, chart{"The cost of a charge as a ledger ages (less is better)", t.columnPanels(0, 1)}
}

func ledgerExport(r *reader) (table, chart) {
	one, all := r.from("ledger", "One subject"), r.from("ledger", "A million rows")
	t := table{corner: "Time to the last row", columns: []string{"ms"}}
	for _, limit := range []string{"One subject", "One subject with per"} {
		for _, among := range []string{" among 1,000", " among 1,000,000"} {
			t.add(limit+among, one.ours(limit+among, "µs")/1000)
		}
	}
	t.add("`rlserver usage`, a million rows", 1000*all.ours("rlserver usage", "seconds"))
	t.add("`SCAN`, a million keys", 1000*all.ours("SCAN", "seconds"))
	return t, chart{"The time that an export takes (less is better)", t.columnPanels(0)}
}

func storage(r *reader) (table, chart) {
	speed, restart := r.from("storage", "Storage"), r.from("restart", "From start")
	t := table{corner: "Server", columns: []string{"CPU µs per pipelined decision", "Seconds to load a million keys"}}
	t.add("rlserver, in memory only", speed.ours(token, cpu), blank)
	t.add("rlserver with `--dir` and `--http`", speed.ours(storedToken, cpu), restart.ours(storedToken, "seconds"))
	t.add("Redis, with plain counters", blank, restart.redis("INCREX", "seconds"))
	return t, chart{"The cost of keeping state on disk (less is better)", t.columnPanels(0, 1)}
}

func cluster(r *reader) (table, chart) {
	const asked, all = "CPU µs each, node asked", "all nodes"
	deep, single := r.from("cluster", "pipeline of 64,"), r.from("cluster", "pipeline of 1,")
	t := table{corner: "CPU µs per decision", columns: []string{"Pipeline of 64", "No pipelining"}}
	add := func(label, workload, column string) {
		t.add(label, deep.ours(workload, column), single.ours(workload, column))
	}
	add("One server, in memory only", token, asked)
	add("One server with `--dir`", "RL.TOKEN, --dir", asked)
	add("Sent to the key's owner: that node", "RL.TOKEN, on its owner", asked)
	add("Sent to the key's owner: all nodes", "RL.TOKEN, on its owner", all)
	add("Forwarded: the node that was asked", "RL.TOKEN, forwarded", asked)
	add("Forwarded: all nodes", "RL.TOKEN, forwarded", all)
	add("`RL.CHECK` with two limits: one server with `--dir`", "RL.CHECK, --dir", asked)
	add("`RL.CHECK` sent to any node: all nodes", "RL.CHECK, at any node", all)
	return t, chart{"CPU µs per decision in a cluster of three (less is better)", t.columnPanels(0, 1)}
}

func envoy(r *reader) (table, chart) {
	busy, steady := r.from("envoy", "in flight"), r.from("envoy", "calls a second")
	atRate := strings.TrimPrefix(steady.Title, "Envoy's service")
	t := table{corner: "Service", columns: []string{"Calls a second at full load", "CPU µs per call at full load", "p50 µs" + atRate, "p99 µs" + atRate, "CPU µs per call" + atRate}}
	add := func(label, server, workload string) {
		t.add(label, busy.figure(server, workload, perSecond), busy.figure(server, workload, cpu),
			steady.figure(server, workload, "p50 µs"), steady.figure(server, workload, "p99 µs"), steady.figure(server, workload, cpu))
	}
	add("rlserver", "rlserver", "ShouldRateLimit")
	add(ratelimit, ratelimit, "as it comes")
	add(ratelimit+", batching", ratelimit, "REDIS_PIPELINE_WINDOW=150us")
	return t, chart{"Answering Envoy (less is better)", t.columnPanels(1, 2, 3)}
}

func outbound(r *reader) (table, chart) {
	s, t := r.from("outbound", "Calling a provider"), table{corner: "How the workers wait", columns: []string{"% of tokens used", "% of calls with 429", "Calls to the limiter per job"}}
	add := func(label, server, workload string) {
		t.add(label, s.figure(server, workload, t.columns[0]), s.figure(server, workload, t.columns[1]), s.figure(server, workload, "limiter calls per job"))
	}
	for _, name := range []string{"BLOCK", "NOTIFY", "NOTIFY and RL.REPORT, beside another team", "Polling"} {
		add(name, "rlserver", name)
	}
	add("bottleneck, on Redis", "Redis", "bottleneck")
	return t, chart{"Calling a provider", t.columnPanels(0, 1, 2)}
}

func apps(r *reader) (table, chart) {
	s, t := r.from("apps", "A protected app"), table{corner: "Requests a second", columns: []string{"With rlserver", "With Redis", "% of a flood that reaches rlserver"}}
	for _, pair := range [][2]string{{"Express", "rate-limiter-flexible"}, {"Starlette", "slowapi"}} {
		t.add(pair[0]+", against "+pair[1], s.ours(pair[0], "requests/s"), s.redis(pair[1], "requests/s"), s.ours(pair[0], "% of a flood that reaches the server"))
	}
	return t, chart{}
}

func overHTTP(r *reader) (table, chart) {
	t := table{corner: "CPU µs per request", columns: []string{"Plain", "With TLS"}}
	plain, secure := r.from("http", "HTTP,"), r.from("http", "HTTPS,")
	t.add("nginx with `limit_req`", plain.figure("nginx", "limit_req", cpu), secure.figure("nginx", "limit_req", cpu))
	for _, name := range []string{"Forward auth", "Forward auth, by address", "Forward auth, with costs and a login", "A JSON check"} {
		t.add(name, plain.ours(name, cpu), secure.ours(name, cpu))
	}
	return t, chart{"CPU µs per request over HTTP (less is better)", t.columnPanels(0, 1)}
}

func replay(r *reader) (table, chart) {
	t := table{corner: "Log", columns: []string{"Seconds for a million lines", "Seconds for ten million lines", "Peak MB for a million lines", "Peak MB for ten million lines"}}
	add := func(part, label, family string) {
		s := r.from(part, "Replay of "+family+",")
		t.add(label, s.ours("1M lines", "seconds"), s.ours("10M lines", "seconds"), s.ours("1M lines", "peak MB"), s.ours("10M lines", "peak MB"))
	}
	add("replay", "Combined (nginx, Apache)", "combined")
	add("formats", "Envoy's default layout", "a known layout (Envoy)")
	add("formats", "Described by `--log-format`", "a given format")
	add("formats", "W3C", "W3C")
	add("formats", "CSV", "CSV")
	add("formats", "JSON Lines (Caddy)", "JSON Lines (Caddy)")
	add("formats", "A JSON array on one line", "a JSON array on one line")
	add("formats", "Combined, in Docker's json-file", "combined in Docker's json-file")
	add("formats", "Combined, behind a CRI prefix", "combined behind a prefix (CRI)")
	return t, chart{"Replaying a log (less is better)", t.columnPanels(1, 3)}
}

// rest has no chart, as its rows have nothing in common.
func rest(r *reader) (table, chart) {
	cores, scale, large := r.from("cores", "In process"), r.from("scale", "Many keys"), r.from("large", "Denied")
	top, idle, leasing := r.from("top", "RL.TOP"), r.from("idle", "idle"), r.from("leasing", "Leasing")
	t := table{corner: "What is compared", columns: []string{"First", "Second", "Second ÷ first"}}
	add := func(label string, first, second float64) { t.add(label, first, second, second/first) }
	addCores := func(label, first, second string) {
		add("Decisions a second "+label, cores.ours(first, perSecond), cores.ours(second, perSecond))
	}
	addCores("on one core, then on two", "one core, 100,000 keys", "two cores, 100,000 keys")
	addCores("on one core, then on two that share nothing", "one core, 100,000 keys", "two cores, a store each")
	addCores("for a single hot key on one core, then on two", "one core, one hot key", "two cores, one hot key")
	add("CPU µs per pipelined decision among a million keys, then ten million", scale.ours("RL.TOKEN, 1,000,000 keys", cpu), scale.ours("RL.TOKEN, 10,000,000 keys", cpu))
	for _, command := range []string{"RL.LOG", "RL.ACQUIRE"} {
		add("CPU µs per denial by `"+command+"` on a key with 100 entries, then 100,000", large.ours(command+", 100 entries", cpu), large.ours(command+", 100000 entries", cpu))
	}
	add("CPU µs per pipelined decision without the counts for `RL.TOP`, then with them", top.ours("RL.TOKEN, --no-top", cpu), top.ours(token, cpu))
	add("CPU ms a second for 10,000 idle connections on Redis, then on rlserver", idle.redis("INCR", "CPU ms a second"), idle.ours(token, "CPU ms a second"))
	woken, turn := r.from("line", "From making room"), r.from("line", "A turn")
	add("p99 µs of a plain call, then from making room to a waiting call's reply", woken.ours("A plain call", "p99 µs"), woken.ours("A waiting call", "p99 µs"))
	add("CPU µs to join a line, have a turn and settle, among 100 calls and then 100,000", turn.ours("100 wait", cpu), turn.ours("100,000 wait", cpu))
	plain := leasing.ours(token, "x/time/rate ns")
	add("Nanoseconds per decision by `x/time/rate`, then by the Go client's leaser", plain, leasing.ours(token, "local ns"))
	add("The same, when the leaser asks the server for 100 tokens at a time", plain, leasing.ours(token, "with renewals ns"))
	return t, chart{}
}
