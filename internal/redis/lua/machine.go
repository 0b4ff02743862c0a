// Package lua compiles and runs Lua 5.1, with the libraries that Redis gives its scripts.
//
// A program is compiled to Go closures, from the tree of gopher-lua's parser. A run has its
// own account of steps and memory, can be stopped anywhere, and can change nothing that
// outlasts it, but for the values that its host keeps.
// There is no way to a file, a process or the network, or to compile more code.
package lua

import (
	"fmt"
	"runtime/debug"
)

// Host is whoever runs a machine. Its own library functions find it there.
type Host interface {
	// Poll is called every PollInterval steps, and stops the run if it fails.
	Poll() error
}

// Machine runs one program at a time, and is used again.
type Machine struct {
	Host Host
	// ChunkName is what error messages call the program.
	ChunkName string

	// stack has each call's function, arguments and locals, and then the values in hand.
	stack []Value
	frame
	// line is that of the operation under way. It is negative while a library function
	// makes a call, as errors then have no position.
	line int
	// callLines has the line from which each running Lua function was called.
	callLines []int
	height    int

	// fuel is the steps left until the next poll, and steps those up to the last.
	fuel  int
	steps int64

	globals, stringMethods *Table
	variables              []*Value // within globals
	random                 generator
	memory
	journal
}

// frame is the running Lua function's.
type frame struct {
	// base is where its locals begin on the stack. Its extra arguments lie from varargs to base.
	base, varargs int
	captured      []Value
}

// SetVariable sets one of the environment's variables, by its position, to an array of strings.
func (m *Machine) SetVariable(i int, texts [][]byte) { *m.variables[i] = m.newArray(texts) }

func (m *Machine) newArray(texts [][]byte) Value {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	m.charge(size)
	t, room := m.NewTable(len(texts), 0), m.bytes.take(size)
	for j, text := range texts {
		copy(room, text)
		t.array[j], room = stringOver(room[:len(text)]), room[len(text):]
	}
	return t.Value()
}

// Execute runs a program and returns its first result. It must be called within Protect.
func (m *Machine) Execute(p *Program) Value { return m.CallWithArrays(p.main.value()) }

// CallWithArrays is Execute for a function, whose arguments are arrays of strings.
func (m *Machine) CallWithArrays(f Value, arrays ...[][]byte) Value {
	at := len(m.stack)
	m.push(f)
	for _, texts := range arrays {
		m.push(m.newArray(texts))
	}
	result := m.callForOne(at)
	m.push(result)
	return result
}

// Reset ends a run. It reports false if the machine has grown, and is better dropped.
func (m *Machine) Reset() bool {
	const keptSlots, keptGarbage = 4 << 10, 256 << 10
	isSmall := cap(m.stack)+cap(m.callLines) <= keptSlots && m.held <= keptGarbage && m.mark == 0
	m.stack, m.callLines, m.frame, m.line, m.height = m.stack[:0], m.callLines[:0], frame{}, 0, 0
	m.fuel, m.steps, m.random = PollInterval, 0, generator{}
	m.reset()
	if m.mayChange {
		m.clearJournal()
	}
	return isSmall
}

func (m *Machine) push(v Value) { m.stack = append(m.stack, v) }

func (m *Machine) pop() Value {
	v := m.stack[len(m.stack)-1]
	m.stack = m.stack[:len(m.stack)-1]
	return v
}

// setTop drops values from the stack, or adds nils.
func (m *Machine) setTop(size int) {
	if missing := size - len(m.stack); missing > 0 {
		m.stack = append(m.stack, make([]Value, missing)...)
	} else {
		m.stack = m.stack[:size]
	}
}

// Error is a value that was raised.
type Error struct {
	Value Value
	Line  int
}

func (e *Error) Error() string { return e.Value.String() }

// BugError is a panic of Go's within a run.
type BugError struct {
	Text  string
	Stack []byte
}

func (e BugError) Error() string { return "the interpreter failed: " + e.Text }

// stop is the panic that ends a run. Unlike an Error, no pcall catches it.
type stop struct{ cause error }

// Protect runs a function that uses the machine. It returns an *Error that was raised, or
// why the run was stopped. A bug in the machine also only stops the run.
func (m *Machine) Protect(run func()) (err error) {
	top, caller, calls, height, building := len(m.stack), m.frame, len(m.callLines), m.height, m.building
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			m.stack, m.frame, m.callLines, m.height, m.building = m.stack[:top], caller, m.callLines[:calls], height, building
			err = cause
		case stop:
			err = cause.cause
		default:
			err = LimitError{BugError{fmt.Sprint(cause), debug.Stack()}}
		}
	}()
	run()
	return nil
}

// Stop ends the run. It does not return.
func (m *Machine) Stop(cause error) { panic(stop{cause}) }

// Throw raises a value as an error. It does not return.
func (m *Machine) Throw(v Value) {
	m.Spend(throwSteps)
	panic(&Error{v, max(m.line, -m.line)})
}

// raise throws a message, with the line under way.
func (m *Machine) raise(format string, args ...any) { m.throwAt(m.line, fmt.Sprintf(format, args...)) }

func (m *Machine) throwAt(line int, message string) {
	if line > 0 {
		message = fmt.Sprintf("%s:%d: %s", m.ChunkName, line, message)
	}
	m.Throw(m.join(message))
}
