package script

import (
	"math"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
)

type library map[string]function

// libraries is all that a script can reach, beside baseLibrary. There is no way
// to a file, a process, the network or a module, or to compile more code.
var libraries = sync.OnceValue(func() map[string]library {
	return map[string]library{
		"string": stringLibrary, "table": tableLibrary, "math": mathLibrary(), "bit": bitLibrary,
		"struct": structLibrary, "cjson": jsonLibrary, "redis": redisLibrary,
		"os": {"clock": func(c call) int { return c.returnNumber(time.Since(c.m.started).Seconds()) }},
	}
})

var constants = map[string]map[string]lua.LValue{
	"math": {"pi": lua.LNumber(math.Pi), "huge": lua.LNumber(math.Inf(1))},
	"redis": {
		"LOG_DEBUG": lua.LNumber(0), "LOG_VERBOSE": lua.LNumber(1), "LOG_NOTICE": lua.LNumber(2), "LOG_WARNING": lua.LNumber(3),
		"REPL_NONE": lua.LNumber(0), "REPL_AOF": lua.LNumber(1), "REPL_SLAVE": lua.LNumber(2), "REPL_REPLICA": lua.LNumber(2), "REPL_ALL": lua.LNumber(3),
		"REDIS_VERSION": lua.LString(resp.RedisVersion), "REDIS_VERSION_NUM": lua.LNumber(resp.RedisVersionNumber),
	},
}

func (m *machine) openLibraries(state *lua.LState) {
	m.jsonNull = state.NewUserData()
	m.next, m.ipairs = m.newFunction("next", next), m.newFunction("ipairs", nextItem)
	m.fill(m.globals, baseLibrary)
	m.fill(m.globals, helpers)
	m.globals.RawSetString("_VERSION", lua.LString("Lua 5.1"))

	for name, functions := range libraries() {
		t := m.fill(state.NewTable(), functions)
		for member := range functions {
			m.globals.RawSetString(name+"."+member, t.RawGetString(member))
		}
		for member, value := range constants[name] {
			t.RawSetString(member, value)
		}
		if name == "cjson" {
			t.RawSetString("null", m.jsonNull)
		}
		m.globals.RawSetString(name, m.freeze(t))
	}

	stringMeta := m.fill(state.NewTable(), stringArithmetic)
	stringMeta.RawSetString("__index", m.shownBy(m.globals.RawGetString("string")))
	state.SetMetatable(lua.LString(""), stringMeta)

	// The function is a table further on, so that it is never passed the globals.
	undefined := state.NewTable()
	undefined.Metatable = m.fill(state.NewTable(), library{"__index": func(c call) int {
		c.m.raise("Script attempted to access nonexistent global variable '%s'", plainString(c.Get(2)))
		return 0
	}, "__newindex": refuseWrite})
	m.frozen[undefined] = state.NewTable()
	m.globals.Metatable = m.freeze(undefined).Metatable
	frozenGlobals := m.freeze(m.globals)
	m.globals.RawSetString("_G", frozenGlobals)
	m.globals.RawSetString(helperGlobals, frozenGlobals)
}

func (m *machine) newFunction(name string, f function) *lua.LFunction {
	return m.threads[0].NewFunction(func(thread *lua.LState) int { return f(call{thread, m, name}) })
}

func (m *machine) fill(t *lua.LTable, functions library) *lua.LTable {
	for name, f := range functions {
		t.RawSetString(name, m.newFunction(name, f))
	}
	return t
}

// freeze returns an empty table that shows t and refuses writes. Scripts never
// get hold of t itself, which is why nothing carries over between them.
func (m *machine) freeze(t *lua.LTable) *lua.LTable {
	state := m.threads[0]
	meta, frozen := m.fill(state.NewTable(), library{"__newindex": refuseWrite}), state.NewTable()
	meta.RawSetString("__index", t)
	frozen.Metatable, m.frozen[frozen] = meta, t
	return frozen
}

// shownBy returns nil unless the value is a read-only table.
func (m *machine) shownBy(value lua.LValue) *lua.LTable {
	if t, ok := value.(*lua.LTable); ok && t.Metatable != lua.LNil {
		return m.frozen[t]
	}
	return nil
}

func refuseWrite(c call) int {
	c.m.raise("Attempt to modify a readonly table")
	return 0
}
