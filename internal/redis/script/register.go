package script

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rlserver/rlserver/internal/redis/lua"
)

// functionChunk is what Redis's error messages call a library.
const functionChunk = "user_function"

// The flags of a script or a function that bear on how it runs.
const (
	flagNoWrites = "no-writes"
	// FlagNoCluster marks a function that must not run on a node of a cluster.
	FlagNoCluster = "no-cluster"
)

// allFlags is in the order in which Redis lists them.
var allFlags = []string{flagNoWrites, "allow-oom", "allow-stale", FlagNoCluster, "allow-cross-slot-keys"}

// topLevelEnvironment is the little that Redis lets a library use while it loads.
var topLevelEnvironment = sync.OnceValue(func() *lua.Environment {
	constants := maps.Clone(redisConstants)
	maps.DeleteFunc(constants, func(name string, _ lua.Value) bool { return strings.HasPrefix(name, "REPL_") })
	library := lua.Library{
		"register_function": method((*runner).registerFunction),
		"log":               func(lua.Call) int { return 0 }, // the second run writes it
	}
	return lua.NewBareEnvironment(functionChunk, library.Table(constants), "redis", "server")
})

// functionEnvironment is a script's, without KEYS and ARGV.
var functionEnvironment = sync.OnceValue(func() *lua.Environment {
	library := maps.Clone(redisLibrary)
	library["register_function"] = method((*runner).registerFunction)
	for _, name := range []string{"replicate_commands", "breakpoint", "debug"} {
		delete(library, name)
	}
	return lua.NewEnvironment(functionChunk, globalsWith(library))
})

// registration is what the top level of a library has registered so far.
type registration struct {
	library   *Library
	callbacks *lua.Table
	// size is that of the names and descriptions.
	size int
}

// definition is the arguments of redis.register_function.
type definition struct {
	name, description *string
	callback          lua.Value
	flags             []string
}

func refuse(c lua.Call, problem string) { c.Throw(failure(c, "ERR "+problem)) }

func (r *runner) registerFunction(c lua.Call) int {
	var d definition
	switch {
	case r.loading == nil:
		refuse(c, "redis.register_function can only be called on FUNCTION LOAD command")
	case c.Count == 1:
		d = readNamedArguments(c)
	case c.Count == 2:
		d.name = textOf(c, c.Argument(1), "first argument to redis.register_function must be a string")
		d.callback = callbackOf(c, c.Argument(2), "second argument to redis.register_function must be a function")
	default:
		refuse(c, "wrong number of arguments to redis.register_function")
	}
	r.loading.add(c, &d)
	return 0
}

func (g *registration) add(c lua.Call, d *definition) {
	library := g.library
	g.size += len(*d.name)
	if d.description != nil {
		g.size += len(*d.description)
	}
	switch {
	case len(library.Functions) == maxFunctions || g.size > maxSourceSize:
		refuse(c, "a library has at most 1000 functions, and 128 KiB of names and descriptions")
	case !nameSyntax.MatchString(*d.name):
		c.Throw(failure(c, errName.Error()))
	case slices.ContainsFunc(library.Functions, func(f *Script) bool { return strings.EqualFold(f.Name, *d.name) }):
		refuse(c, "Function already exists in the library")
	}
	f := &Script{
		Name: *d.name, Description: d.description, Flags: d.flags, mayWrite: !slices.Contains(d.flags, flagNoWrites),
		library: library, position: len(library.Functions) + 1,
	}
	library.Functions = append(library.Functions, f)
	c.SetItem(g.callbacks, f.position, d.callback)
}

func readNamedArguments(c lua.Call) (d definition) {
	arguments := c.Argument(1).Table()
	if arguments == nil {
		refuse(c, "calling redis.register_function with a single argument is only applicable to Lua table "+
			"(representing named arguments).")
	}
	for key, value := range c.Pairs(arguments) {
		switch strings.ToLower(*textOf(c, key, "named argument key given to redis.register_function is not a string")) {
		case "function_name":
			d.name = textOf(c, value, "function_name argument given to redis.register_function must be a string")
		case "description":
			d.description = textOf(c, value, "description argument given to redis.register_function must be a string")
		case "callback":
			d.callback = callbackOf(c, value, "callback argument given to redis.register_function must be a function")
		case "flags":
			d.flags = flagsOf(c, value.Table())
		default:
			refuse(c, "unknown argument given to redis.register_function")
		}
	}
	switch {
	case d.name == nil:
		refuse(c, "redis.register_function must get a function name argument")
	case d.callback == lua.Nil:
		refuse(c, "redis.register_function must get a callback argument")
	}
	return d
}

// textOf returns a copy that outlasts the run.
func textOf(c lua.Call, v lua.Value, problem string) *string {
	text, ok := c.ToString(v)
	if !ok {
		refuse(c, problem)
	}
	c.Spend(len(text) / lua.BytesPerStep)
	return new(strings.Clone(text))
}

func callbackOf(c lua.Call, v lua.Value, problem string) lua.Value {
	if v.Kind() != lua.KindFunction {
		refuse(c, problem)
	}
	return v
}

func flagsOf(c lua.Call, list *lua.Table) []string {
	if list == nil {
		refuse(c, "flags argument to redis.register_function must be a table representing function flags")
	}
	given := map[string]bool{}
	for i := range c.CountItems(list) {
		flag := strings.ToLower(c.Item(list, i+1).Text())
		if !slices.Contains(allFlags, flag) {
			refuse(c, "unknown flag given")
		}
		given[flag] = true
	}
	return slices.DeleteFunc(slices.Clone(allFlags), func(flag string) bool { return !given[flag] })
}
