package script

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

const (
	errLibrarySize     resp.Error = "ERR a library is at most 128 KiB"
	errNoMetadata      resp.Error = "ERR Missing library metadata"
	errInvalidMetadata resp.Error = "ERR Invalid library metadata"
	errNoLibraryName   resp.Error = "ERR Library name was not given"
	errTwoLibraryNames resp.Error = "ERR Invalid metadata value, name argument was given multiple times"
	errNoFunctions     resp.Error = "ERR No functions registered"

	errName resp.Error = "ERR Library names can only contain letters, numbers, or underscores(_) " +
		"and must be at least one character long"
)

var nameSyntax = regexp.MustCompile(`^\w+$`)

// Library is what FUNCTION LOAD was given: functions, and the variables that they share.
type Library struct {
	Name   string
	Source []byte
	// Functions are in the order of their registration.
	Functions []*Script
	size      int
	variables
}

// CompileLibrary runs a library's top level, which registers its functions. The outcome
// depends on the source alone, so every node and every restart comes to the same one.
func (e *Engine) CompileLibrary(source []byte) (*Library, error) {
	compilingLarge.Lock() // as even a small one may take much memory to run
	defer compilingLarge.Unlock()
	return e.compileLibrary(source)
}

// compileLibrary does not queue behind clients, which raft must not.
func (e *Engine) compileLibrary(source []byte) (*Library, error) {
	if len(source) > maxSourceSize {
		return nil, errLibrarySize
	}
	name, body, err := readMetadata(source)
	if err != nil {
		return nil, err
	}
	// The top level may use next to no globals, and the functions may use all. Since the compiler
	// binds globals, a first run holds the top level to its own, and a second makes the functions.
	if err := e.register(&Library{Name: name}, topLevelEnvironment(), body); err != nil {
		return nil, err
	}
	library := &Library{Name: name, Source: bytes.Clone(source), size: len(source)}
	if err := e.register(library, functionEnvironment(), body); err != nil {
		return nil, err
	}
	return library, nil
}

// readMetadata reads the first line. The body begins with its line break, to keep the numbering.
func readMetadata(source []byte) (name string, body []byte, err error) {
	if !bytes.HasPrefix(source, []byte("#!")) {
		return "", nil, errNoMetadata
	}
	end := bytes.IndexByte(source, '\n')
	if end < 0 {
		return "", nil, errInvalidMetadata
	}
	words, hasName := strings.Fields(string(source[:end])), false
	for _, word := range words[1:] {
		option, value, hasValue := strings.Cut(word, "=")
		switch {
		case !hasValue || !strings.EqualFold(option, "name"):
			return "", nil, resp.Error("ERR Invalid metadata value given: " + usertext.Escape([]byte(word)))
		case hasName:
			return "", nil, errTwoLibraryNames
		}
		name, hasName = value, true
	}
	name, isClosed := unquote(name)
	switch language := words[0][len("#!"):]; {
	case !isClosed:
		return "", nil, errInvalidMetadata
	case !hasName:
		return "", nil, errNoLibraryName
	case !nameSyntax.MatchString(name):
		return "", nil, errName
	case !strings.EqualFold(language, "lua"):
		return "", nil, resp.Error("ERR Engine " + usertext.Quote([]byte(language)) + " not found")
	}
	return name, source[end:], nil
}

func unquote(word string) (text string, isClosed bool) {
	if word == "" || word[0] != '"' && word[0] != '\'' {
		return word, true
	}
	return strings.CutSuffix(word[1:], word[:1])
}

// register gives a library the functions that its body registers.
func (e *Engine) register(library *Library, environment *lua.Environment, body []byte) error {
	program, err := environment.Compile(body)
	if err != nil {
		return resp.Error("ERR Error compiling function: " + err.Error())
	}
	r := newRunner(e, environment)
	r.Script, r.loading = &Script{Name: library.Name}, &registration{library: library}
	err = r.Protect(func() {
		r.loading.callbacks = r.NewTable(0, 0)
		r.Execute(program)
		library.callbacks = r.Keep(r.loading.callbacks.Value())
	})
	if raised, ok := errors.AsType[*lua.Error](err); ok {
		err = errors.New(r.errorText(raised.Value))
	} else if limit, ok := errors.AsType[lua.LimitError](err); ok {
		err = fmt.Errorf("ERR %w", limit.Cause)
	}
	switch {
	case err != nil:
		return resp.Error("ERR Error registering functions: " + err.Error())
	case len(library.Functions) == 0:
		return errNoFunctions
	}
	library.size += program.Size() + r.loading.size + library.callbacks.Size()
	return nil
}

// callFunction returns a function's result.
func (r *runner) callFunction() lua.Value {
	callbacks := r.Script.library.callbacks.Value.Table()
	return r.CallWithArrays(r.Item(callbacks, r.Script.position), r.Keys, r.Args)
}
