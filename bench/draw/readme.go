package main

import "fmt"

const checkWithID = "RL.CHECK, two limits and a new ID"

// headlineTable has the calls that most people make, beside a script and the fastest other server.
func headlineTable(r *reader) table {
	deep, single := r.from("peers", "pipeline of 64,"), r.from("peers", "pipeline of 1,")
	t := table{corner: "Decisions a second on one core", columns: []string{"64 calls in each pipeline", "No pipelining"}}
	for _, row := range []struct{ label, server, workload string }{
		{"rlserver, `RL.CHECK` with two limits and an id", "rlserver", checkWithID},
		{"rlserver, `RL.TOKEN`", "rlserver", token},
		{"throttlecrab, the fastest peer: one bucket", "throttlecrab", "THROTTLE"},
		{"Redis with Lua: one bucket", "Redis", lua},
	} {
		t.add(row.label, perCore(deep.figure(row.server, row.workload, cpu)), perCore(single.figure(row.server, row.workload, cpu)))
	}
	return t
}

func headline(r *reader) string {
	t, keys := headlineTable(r), r.from("memory", "Resident")
	const check, bucket, script = 0, 1, 3
	gain := func(row, column int) float64 { return t.rows[row].values[column] / t.rows[script].values[column] }
	return t.markdown() + fmt.Sprintf("\nAgainst the script, that is %.1f× and %.1f× for the check, and %.0f× and %.1f× for `RL.TOKEN`. "+
		"A key takes %.0f bytes of memory, against %.0f on Redis.",
		gain(check, 0), gain(check, 1), gain(bucket, 0), gain(bucket, 1), keys.ours(token, bytesAdded), keys.redis(lua, bytesAdded))
}
