package script

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
)

// chunkName is what Redis's error messages call a script.
const chunkName = "user_script"

// machine is a Lua interpreter that runs one script at a time. Scripts can
// change nothing in it, so it is used again.
type machine struct {
	engine *Engine
	// threads has one for the script, and one for each level of pcall. An error
	// makes gopher-lua close every upvalue of its thread, which would part the
	// caller's locals from its closures.
	threads    []*lua.LState
	trampoline *lua.LFunction
	globals    *lua.LTable
	// frozen maps each read-only table to the one that it shows.
	frozen       map[*lua.LTable]*lua.LTable
	next, ipairs *lua.LFunction // the iterators
	jsonNull     *lua.LUserData

	pollFunc func() error
	line     [][]byte // scratch for redis.call
	lineText []byte

	run
}

// run is the state of one script's run.
type run struct {
	script *Script
	host   Host
	depth  int // the running thread

	// stopped is why the script must end. Unlike an error, no pcall catches it.
	stopped error
	// isRaising tells our errors from the virtual machine's own.
	isRaising bool
	errorLine int

	steps                 int
	started               time.Time
	nextHeapCheck         time.Duration
	isHeavy               bool
	heapAtStart           int64
	writes, written, logs int
	random                *rand.Rand // nil unless the script has seeded it
}

func newMachine(e *Engine) *machine {
	boundDenseArrays()
	state := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: maxCallDepth,
		RegistrySize: 512, RegistryGrowStep: 8192, RegistryMaxSize: maxStackSlots,
	})
	m := &machine{engine: e, threads: []*lua.LState{state}, globals: state.G.Global, frozen: map[*lua.LTable]*lua.LTable{}}
	m.trampoline, m.pollFunc = state.NewFunction(m.callAndCatch), m.poll
	m.openLibraries(state)
	state.SetContext(m)
	return m
}

func (m *machine) execute(s *Script, host Host, keys, args [][]byte, out *resp.Writer) error {
	m.run = run{script: s, host: host, started: time.Now(), nextHeapCheck: heavyAfter}
	state := m.threads[0]
	defer state.SetTop(0)
	m.globals.RawSetString("KEYS", stringTable(state, keys))
	m.globals.RawSetString("ARGV", stringTable(state, args))

	state.Push(m.trampoline)
	state.Push(state.NewFunctionFromProto(s.proto))
	failure := m.protect(state, 1)
	switch {
	case m.stopped != nil:
		return m.stopped
	case failure != nil:
		out.Error(fmt.Sprintf("%s script: %s, on @%s:%d.", errorText(failure), s.sha[:], chunkName, m.errorLine))
		return nil
	}
	return m.writeReply(out, state.Get(1), 0)
}

func stringTable(state *lua.LState, texts [][]byte) *lua.LTable {
	t := state.CreateTable(len(texts), 0)
	for i, text := range texts {
		t.RawSetInt(i+1, lua.LString(text))
	}
	return t
}

// protect calls the trampoline, which lies under a function and its arguments, n
// values in all. It returns what was raised, or nil.
func (m *machine) protect(thread *lua.LState, n int) lua.LValue {
	if err, ok := errors.AsType[*lua.ApiError](thread.PCall(n, lua.MultRet, nil)); ok {
		return err.Object
	}
	return nil
}

// callAndCatch is the trampoline. It sees an error while the stack still stands.
func (m *machine) callAndCatch(thread *lua.LState) int {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err, isLuaError := cause.(*lua.ApiError)
		switch {
		case !isLuaError:
			m.stopped, m.isHeavy = stopError(fmt.Errorf("the interpreter failed: %v", cause)), true
			err = &lua.ApiError{Object: lua.LNil}
		case !m.isRaising && strings.HasSuffix(err.Object.String(), " overflow"):
			// Only gopher-lua's text tells a full stack from its other errors.
			m.stopped, m.isHeavy = stopError(errStack), true
		}
		m.isRaising, m.errorLine = false, 0
		for level := 0; level < 4 && m.errorLine == 0; level++ {
			m.errorLine = lineAt(thread, level)
		}
		// Or PCall would make one, with a line for every tail call ever made.
		err.StackTrace = "none"
		panic(err)
	}()
	thread.Call(thread.GetTop()-1, lua.MultRet)
	return thread.GetTop()
}

// pcall calls the function at the bottom of the caller's stack on the rest, and
// leaves the results there instead. It returns what was raised, or nil.
func (m *machine) pcall(caller *lua.LState) lua.LValue {
	if m.depth == maxPcallDepth {
		m.stop(stopError(errStack))
	}
	if m.depth+1 == len(m.threads) {
		thread, cancel := caller.NewThread()
		cancel()
		thread.SetContext(m)
		m.threads = append(m.threads, thread)
	}
	m.depth++
	m.isHeavy = m.isHeavy || m.depth > 4
	thread, n := m.threads[m.depth], caller.GetTop()
	thread.Push(m.trampoline)
	caller.XMoveTo(thread, n)
	failure := m.protect(thread, n)
	m.depth--
	if m.stopped != nil {
		m.stop(m.stopped)
	}
	defer thread.SetTop(0)
	thread.XMoveTo(caller, thread.GetTop())
	return failure
}

// throw raises a value as an error. It does not return.
func (m *machine) throw(value lua.LValue) {
	m.isRaising = true
	m.threads[m.depth].Error(value, 0)
}

// raise throws a message, with the line that called the running function.
func (m *machine) raise(format string, args ...any) {
	m.throw(lua.LString(position(m.threads[m.depth], 1) + fmt.Sprintf(format, args...)))
}

// stop ends the script. It does not return.
func (m *machine) stop(cause error) {
	m.stopped = cause
	m.throw(lua.LNil)
}

// lineAt returns 0 if the function at that level is not Lua's.
func lineAt(thread *lua.LState, level int) int {
	if frame, ok := thread.GetStack(level); ok {
		if _, err := thread.GetInfo("l", frame, lua.LNil); err == nil {
			return max(0, frame.CurrentLine)
		}
	}
	return 0
}

func position(thread *lua.LState, level int) string {
	if line := lineAt(thread, level); line > 0 {
		return fmt.Sprintf("%s:%d: ", chunkName, line)
	}
	return ""
}

// errorText returns the error reply for what a script raised.
func errorText(failure lua.LValue) string {
	if t, ok := failure.(*lua.LTable); ok {
		if text, ok := t.RawGetString("err").(lua.LString); ok {
			return string(text)
		}
		return "ERR unknown error"
	}
	return "ERR " + plainString(failure)
}
