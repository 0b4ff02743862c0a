package lua

import (
	"maps"
	"math"
	"slices"
	"sync"
)

// Library is functions, by name.
type Library map[string]Function

func (l Library) values() map[string]Value {
	values := map[string]Value{}
	for name, f := range l {
		values[name] = (&function{native: f, name: name}).value()
	}
	return values
}

// Table returns a read-only table of the functions and some constants, for any machine.
func (l Library) Table(constants map[string]Value) Value {
	members := l.values()
	maps.Copy(members, constants)
	return newReadOnlyTable(members).Value()
}

func newReadOnlyTable(members map[string]Value) *Table {
	m := newUnmetered()
	t := m.NewTable(0, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		m.rawSet(t, Constant(name), members[name])
	}
	t.isReadOnly = true
	return t
}

// Environment is all that programs can reach. It is safe for concurrent use.
type Environment struct {
	// constants never change, so the compiler looks them up.
	constants map[string]Value
	variables []string
	chunkName string
	// isBare says that there is not even _G.
	isBare bool
}

// NewEnvironment returns the standard libraries, with more constants, and with globals that
// the host sets for each run. Error messages call its programs by the chunk name.
func NewEnvironment(chunkName string, added map[string]Value, variables ...string) *Environment {
	maths := mathLibrary().Table(map[string]Value{"pi": Number(math.Pi), "huge": Number(math.Inf(1))})
	constants := baseLibrary().values()
	maps.Copy(constants, map[string]Value{
		"string": stringTable(), "table": tableLibrary.Table(nil), "math": maths, "bit": bitLibrary.Table(nil), "struct": structLibrary.Table(nil),
		"cjson": jsonLibrary.Table(map[string]Value{"null": null}), "cmsgpack": messagePackLibrary.Table(nil), "_VERSION": Constant("Lua 5.1"),
	})
	addShortcuts(constants["tonumber"], maths.Table())
	maps.Copy(constants, added)
	return &Environment{constants: constants, variables: variables, chunkName: chunkName}
}

// NewBareEnvironment returns one whose only global is a library, under some names, that it takes for its own.
// To read a member that this lacks is an error, as it is to read another global.
func NewBareEnvironment(chunkName string, library Value, names ...string) *Environment {
	library.Table().meta = strictMetatable()
	constants := map[string]Value{}
	for _, name := range names {
		constants[name] = library
	}
	return &Environment{constants: constants, chunkName: chunkName, isBare: true}
}

var stringTable = sync.OnceValue(func() Value { return stringLibrary.Table(nil) })

func strictMetatable() *Table {
	return Library{"__index": func(c Call) int {
		c.raise("Script attempted to access nonexistent global variable '%s'", c.Argument(2))
		return 0
	}}.Table(nil).Table()
}

// NewMachine returns a machine for the environment's programs.
func (e *Environment) NewMachine(host Host) *Machine {
	members := maps.Clone(e.constants)
	for _, name := range append([]string{"_G"}, e.variables...) {
		members[name] = False
	}
	m := &Machine{
		Host: host, ChunkName: e.chunkName, fuel: PollInterval, memory: newMemory(),
		stringMethods: stringTable().Table(), globals: newReadOnlyTable(members),
	}
	m.globals.meta = strictMetatable()
	place := func(name string) *Value {
		return &m.globals.nodes[m.find(m.globals, Constant(name), hashOf(Constant(name)))].value
	}
	*place("_G") = m.globals.Value()
	if e.isBare {
		*place("_G") = Nil
	}
	for _, name := range e.variables {
		m.variables = append(m.variables, place(name))
	}
	return m
}

// member returns a field of a library.
func member(library *Table, name string) Value {
	return (&Machine{fuel: math.MaxInt}).Field(library, NewField(name))
}
