package command

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/shards"
)

const (
	errNoFunction     resp.Error = "ERR Function not found"
	errNoLibrary      resp.Error = "ERR Library not found"
	errKeyCount       resp.Error = "ERR Bad number of keys provided"
	errFunctionWrites resp.Error = "ERR Can not execute a script with write flag using *_ro command."
	errNotOnCluster   resp.Error = "ERR Can not run script on cluster, 'no-cluster' flag is set."
	errFunctionFlush  resp.Error = "ERR FUNCTION FLUSH only supports SYNC|ASYNC option"
	errNoPattern      resp.Error = "ERR library name argument was not given"
	errRestorePolicy  resp.Error = "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."
	errNotBusy        resp.Error = "NOTBUSY No scripts in execution right now."
)

func functionCommands() []*command {
	// In a MULTI an edit holds every key, as it could not be undone for a second attempt.
	const edits = flagKeepsScript | flagClears
	subcommands := []*command{
		{name: "load", arity: -3, flags: edits, run: withScripts(functionLoad),
			usage: "[REPLACE] code", summary: "Keeps a library, and gives its name."},
		{name: "delete", arity: 3, flags: edits, run: withScripts(functionDelete),
			usage: "library", summary: "Forgets a library."},
		{name: "flush", arity: -2, flags: edits | flagDangerous, run: withScripts(functionFlush),
			usage: "[ASYNC|SYNC]", summary: "Forgets all libraries."},
		{name: "restore", arity: -3, flags: edits | flagDangerous, run: withScripts(functionRestore),
			usage: "dump [FLUSH|APPEND|REPLACE]", summary: "Keeps the libraries of a dump."},
		{name: "dump", arity: 2, flags: flagReveals, run: withLibraries(functionDump),
			summary: "Gives all libraries, in Redis's format."},
		{name: "list", arity: -2, flags: flagReveals, run: withLibraries(functionList),
			usage: "[LIBRARYNAME pattern] [WITHCODE]", summary: "Describes the libraries."},
		{name: "stats", arity: 2, flags: flagReveals, run: withLibraries(functionStats),
			summary: "Counts the libraries and their functions, and shows the one that has run longest."},
		{name: "kill", arity: 2, flags: flagKeepsScript, run: killOldest(true),
			summary: "Stops and undoes the function that has run longest."},
	}
	return inGroup("scripting", []*command{
		{name: "fcall", arity: -3, flags: runsScript, keys: keysOfScript, run: callFunction(false),
			usage: "function" + scriptUsage, summary: "Runs a function of a library."},
		{name: "fcall_ro", arity: -3, flags: runsScript | flagReadOnly, keys: keysOfScript, run: callFunction(true),
			usage: "function" + scriptUsage, summary: "Runs one that has the flag no-writes."},
		{name: "function", arity: -2, flags: flagNoScript, subcommands: subcommands,
			summary: "Manages the libraries of Lua functions."},
	})
}

// checkLibrariesCurrent fails on a node that may have missed an edit, as only one without a lease can.
func (s *Session) checkLibrariesCurrent() error {
	if node := s.service.Node; node != nil {
		if err := node.Readiness(); err != nil {
			return forward.DownError{Cause: err}
		}
	}
	return nil
}

func withLibraries(run func(*Session, *script.Libraries, [][]byte) error) func(*Session, [][]byte) error {
	return withScripts(func(s *Session, scripts *script.Engine, args [][]byte) error {
		if err := s.checkLibrariesCurrent(); err != nil {
			return err
		}
		return run(s, scripts.Libraries(), args)
	})
}

func callFunction(isReadOnly bool) func(*Session, [][]byte) error {
	return withScripts(func(s *Session, scripts *script.Engine, args [][]byte) error {
		keys, err := scriptKeys(args)
		if len(keys) == 0 { // or else their owner's lease is checked
			if err := s.checkLibrariesCurrent(); err != nil {
				return err
			}
		}
		switch f := scripts.Libraries().Function(args[0]); {
		case f == nil:
			return errNoFunction
		case errors.Is(err, resp.ErrNotInteger):
			return errKeyCount
		case err != nil:
			return err
		case s.service.Node != nil && slices.Contains(f.Flags, script.FlagNoCluster):
			return errNotOnCluster
		case isReadOnly && f.MayWrite():
			return errFunctionWrites
		default:
			return s.runScript(f, keys, args[2+len(keys):], isReadOnly)
		}
	})
}

// editLibraries returns once the edit would survive a crash, unless a transaction holds up saving.
func (s *Session) editLibraries(edit script.LibraryEdit) error {
	var refusal error
	err := s.service.Scripts.EditLibraries(func(last *script.Libraries) (next *script.Libraries, _ error) {
		next, refusal = edit(last)
		if refusal == nil {
			refusal = s.authorizeEdit(last, next)
		}
		return next, refusal
	})
	switch {
	case refusal != nil || errors.Is(err, shards.ErrNotUpgraded):
		return err
	case err != nil:
		return forward.DownError{Cause: err}
	}
	if storage := s.service.Storage(); storage != nil && s.service.Node == nil && !s.inTransaction() {
		_ = storage.Flush() // a failing disk is reported, and tried again, as for any key
	}
	return nil
}

// authorizeEdit keeps a user who has only some keys from changing code that others run on theirs.
func (s *Session) authorizeEdit(last, next *script.Libraries) error {
	if s.caller.User.Prefixes == nil {
		return nil
	}
	for _, old := range last.All() {
		if kept := next.Find(old.Name); kept == nil || !bytes.Equal(kept.Source, old.Source) {
			return engine.Forbid(s.caller.User, "replace or delete a library, which takes access to every key")
		}
	}
	return nil
}

// isNameTaken lets a cluster be given the same library again. The nodes of Redis Cluster do not
// share theirs, so its clients send each edit to every node.
func (s *Session) isNameTaken(last *script.Libraries, library *script.Library) bool {
	old := last.Find(library.Name)
	return old != nil && (s.service.Node == nil || !bytes.Equal(old.Source, library.Source))
}

func functionLoad(s *Session, scripts *script.Engine, args [][]byte) error {
	options, source := args[:len(args)-1], args[len(args)-1]
	for _, option := range options {
		if !usertext.Is(option, "replace") {
			return resp.Error("ERR Unknown option given: " + usertext.Escape(option))
		}
	}
	library, err := scripts.CompileLibrary(source)
	if err != nil {
		return err
	}
	s.out.String(library.Name)
	return s.editLibraries(func(last *script.Libraries) (*script.Libraries, error) {
		switch {
		case len(options) > 0 || last.Find(library.Name) == nil:
			return last.With(library)
		case s.isNameTaken(last, library):
			return nil, script.LibraryExistsError(library.Name)
		}
		return last, nil
	})
}

func functionDelete(s *Session, _ *script.Engine, args [][]byte) error {
	return s.okUnless(s.editLibraries(func(last *script.Libraries) (*script.Libraries, error) {
		name := string(args[0])
		isRepeat := s.service.Node != nil && last.WasJustDeleted(name) // see isNameTaken
		if last.Find(name) == nil && !isRepeat {
			return nil, errNoLibrary
		}
		return last.Without(name)
	}))
}

func extraArgumentsError(subcommand string) error {
	return resp.Error("ERR unknown subcommand or wrong number of arguments for '" + subcommand + "'. Try FUNCTION HELP.")
}

func functionFlush(s *Session, _ *script.Engine, args [][]byte) error {
	switch {
	case len(args) > 1:
		return extraArgumentsError("FLUSH")
	case !compat.IsFlushMode(args):
		return errFunctionFlush
	}
	return s.okUnless(s.editLibraries(func(*script.Libraries) (*script.Libraries, error) { return script.NewLibraries() }))
}

func functionRestore(s *Session, scripts *script.Engine, args [][]byte) error {
	isPolicy := func(name string) bool { return len(args) == 2 && usertext.Is(args[1], name) }
	switch {
	case len(args) > 2:
		return extraArgumentsError("RESTORE")
	case len(args) == 2 && !slices.ContainsFunc([]string{"append", "replace", "flush"}, isPolicy):
		return errRestorePolicy
	}
	sources, err := script.DecodeDump(args[0])
	if err != nil {
		return err
	}
	restored, err := scripts.CompileLibraries(sources)
	if err != nil {
		return err
	}
	return s.okUnless(s.editLibraries(func(last *script.Libraries) (*script.Libraries, error) {
		if isPolicy("flush") {
			return restored, nil
		}
		var added []*script.Library
		for _, library := range restored.All() {
			if isPolicy("replace") || last.Find(library.Name) == nil {
				added = append(added, library)
			} else if s.isNameTaken(last, library) {
				return nil, resp.Error("ERR Library " + library.Name + " already exists")
			}
		}
		return last.With(added...)
	}))
}

func functionDump(s *Session, libraries *script.Libraries, _ [][]byte) error {
	s.out.Bulk(libraries.Dump())
	return nil
}

func functionList(s *Session, libraries *script.Libraries, args [][]byte) error {
	pattern, hasPattern, withCode := []byte("*"), false, false
	for ; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && usertext.Is(args[0], "withcode"):
			withCode = true
		case hasPattern || !usertext.Is(args[0], "libraryname"):
			return resp.Error("ERR Unknown argument " + usertext.Escape(args[0]))
		case len(args) == 1:
			return errNoPattern
		default:
			args = args[1:]
			pattern, hasPattern = bytes.ToLower(args[0]), true
		}
	}
	if err := glob.Check(pattern); err != nil {
		return err
	}
	listed := slices.DeleteFunc(libraries.All(), func(library *script.Library) bool {
		return !glob.Match(pattern, bytes.ToLower([]byte(library.Name)))
	})
	s.out.Array(len(listed))
	for _, library := range listed {
		writeLibrary(&s.out, library, withCode)
	}
	return nil
}

func writeLibrary(out *resp.Writer, library *script.Library, withCode bool) {
	out.Map(3 + countTrue(withCode))
	out.Pair("library_name", library.Name)
	out.Pair("engine", "LUA")
	out.String("functions")
	out.Array(len(library.Functions))
	for _, f := range library.Functions {
		out.Map(3)
		out.Pair("name", f.Name)
		out.String("description")
		if f.Description == nil {
			out.Null()
		} else {
			out.String(*f.Description)
		}
		out.String("flags")
		writeWords(out, f.Flags...)
	}
	if withCode {
		out.String("library_code")
		out.Bulk(library.Source)
	}
}

func functionStats(s *Session, libraries *script.Libraries, _ [][]byte) error {
	libraryCount, functionCount := libraries.Count()
	s.out.Map(2)
	s.out.String("running_script")
	writeRunning(&s.out, s.service.Scripts.Oldest(s.runsInSight(true)))
	s.out.String("engines")
	s.out.Map(1)
	s.out.String("LUA")
	s.out.Map(2)
	s.out.IntPair("libraries_count", int64(libraryCount))
	s.out.IntPair("functions_count", int64(functionCount))
	return nil
}

func writeRunning(out *resp.Writer, r *script.Running) {
	if r == nil {
		out.Null()
		return
	}
	command := "fcall"
	if r.IsReadOnly {
		command = "fcall_ro"
	}
	out.Map(3)
	out.Pair("name", r.Script.Name)
	out.String("command")
	out.Array(3 + len(r.Keys) + len(r.Args))
	out.String(command)
	out.String(r.Script.Name)
	out.String(strconv.Itoa(len(r.Keys)))
	for _, word := range slices.Concat(r.Keys, r.Args) {
		out.Bulk(word)
	}
	out.IntPair("duration_ms", time.Since(r.Started).Milliseconds())
}
