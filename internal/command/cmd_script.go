package command

import (
	"errors"
	"time"

	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/compat/script"
	"github.com/rlserver/rlserver/internal/forward"
	"github.com/rlserver/rlserver/internal/resp"
)

const (
	errScriptsOff    resp.Error = "ERR scripts are turned off, by --no-scripts"
	errNoScript      resp.Error = "NOSCRIPT No matching script. Please use EVAL."
	errNegativeKeys  resp.Error = "ERR Number of keys can't be negative"
	errTooManyKeys   resp.Error = "ERR Number of keys can't be greater than number of args"
	errScriptFlush   resp.Error = "ERR SCRIPT FLUSH only support SYNC|ASYNC option"
	errCallUnknown   resp.Error = "ERR Unknown Redis command called from script"
	errCallArity     resp.Error = "ERR Wrong number of args calling Redis command from script"
	errCallForbidden resp.Error = "ERR This Redis command is not allowed from script"
	errCallWrites    resp.Error = "ERR Write commands are not allowed from read-only scripts."
)

func scriptCommands() []*command {
	const runs = flagView | flagScript | flagNoScript
	keys := keySpec{countAt: 2, find: scriptKeys}
	return inGroup("scripting", []*command{
		{name: "eval", arity: -3, flags: runs, keys: keys, run: withScripts(eval), usage: "script numkeys [key ...] [arg ...]", summary: "Runs a Lua script."},
		{name: "evalsha", arity: -3, flags: runs, keys: keys, run: withScripts(evalSHA), usage: "sha1 numkeys [key ...] [arg ...]", summary: "Runs a Lua script that the server has."},
		{name: "script", arity: -2, flags: flagNoScript, summary: "Manages the script cache.", subcommands: []*command{
			{name: "load", arity: 3, flags: flagKeepsScript, run: withScripts(scriptLoad), usage: "script", summary: "Keeps a script, and gives its SHA-1."},
			{name: "exists", arity: -3, flags: flagReveals, run: withScripts(scriptExists), usage: "sha1 ...", summary: "Tells which scripts the server has."},
			// In a MULTI it holds every key, as it could not be undone for a second attempt.
			{name: "flush", arity: -2, flags: flagClears | flagDangerous, run: withScripts(scriptFlush), usage: "[ASYNC|SYNC]", summary: "Forgets all scripts."},
		}},
	})
}

func withScripts(run func(*Session, *script.Engine, [][]byte) error) func(*Session, [][]byte) error {
	return func(s *Session, args [][]byte) error {
		if s.service.NoScripts {
			return errScriptsOff
		}
		return run(s, s.service.Scripts, args)
	}
}

func scriptKeys(args [][]byte) ([][]byte, error) {
	switch n, err := resp.ParseInt(args[1]); {
	case err != nil:
		return nil, err
	case n < 0:
		return nil, errNegativeKeys
	case n > int64(len(args)-2):
		return nil, errTooManyKeys
	default:
		return args[2 : 2+n], nil
	}
}

func eval(s *Session, scripts *script.Engine, args [][]byte) error {
	return s.runScript(args, scripts.Compile)
}

func evalSHA(s *Session, scripts *script.Engine, args [][]byte) error {
	return s.runScript(args, func(sha []byte) (*script.Script, error) {
		if found := scripts.Find(sha); found != nil {
			return found, nil
		}
		return nil, errNoScript
	})
}

func (s *Session) runScript(args [][]byte, find func([]byte) (*script.Script, error)) error {
	keys, err := scriptKeys(args)
	if err != nil {
		return err
	}
	found, err := find(args[0])
	if err != nil {
		return err
	}
	defer func(db int) { s.caller.DB = db }(s.caller.DB) // a script's SELECT ends with it
	began := time.Now()
	err = s.service.Scripts.Run(found, scriptHost{s}, keys, args[2+len(keys):], &s.out)
	s.scriptTime += time.Since(began)
	s.scriptOut.Reset()
	return err
}

// scriptHost gives a script the command table.
type scriptHost struct{ *Session }

func (h scriptHost) Interrupted() error { return h.checkProgress() }

func (h scriptHost) TimeSpent() time.Duration { return h.scriptTime }

func (h scriptHost) Call(line [][]byte, mayWrite bool, poll func() error) (reply []byte, wrote bool, stop error) {
	s, interrupted := h.Session, h.view.Interrupted
	s.out, s.scriptOut, s.view.Interrupted = s.scriptOut, s.out, poll
	defer func() { s.out, s.scriptOut, s.view.Interrupted = s.scriptOut, s.out, interrupted }()
	s.out.Truncate(0)

	cmd, args, err := s.service.table.resolve(line)
	_, isArityError := errors.AsType[arityError](err)
	switch {
	case isArityError:
		err = errCallArity
	case err != nil:
		err = errCallUnknown
	case cmd.is(flagNoScript):
		err = errCallForbidden
	case cmd.is(flagWrite|flagPublishes) && !mayWrite:
		err = errCallWrites
	case cmd.is(flagWalks) && !s.view.HoldsAll():
		return nil, false, errUndeclared
	default:
		next := call{cmd: cmd, args: args}
		s.showMonitors(&next, "lua")
		succeeded, stop := s.step(&next)
		return s.out.Bytes(), succeeded && cmd.is(flagWrite|flagPublishes), stop
	}
	s.out.Error(err.Error())
	return s.out.Bytes(), false, nil
}

func scriptLoad(s *Session, scripts *script.Engine, args [][]byte) error {
	found, err := scripts.Load(args[0])
	if err != nil {
		return err
	}
	if node := s.service.Node; node != nil {
		if err := node.ShareScript(found.Source()); err != nil {
			return forward.DownError{Cause: err}
		}
	}
	s.out.Bulk(found.SHA())
	return nil
}

func scriptExists(s *Session, scripts *script.Engine, shas [][]byte) error {
	s.out.Array(len(shas))
	for _, sha := range shas {
		s.out.Bool(scripts.Find(sha) != nil)
	}
	return nil
}

func scriptFlush(s *Session, scripts *script.Engine, args [][]byte) error {
	if !compat.IsFlushMode(args) {
		return errScriptFlush
	}
	if node := s.service.Node; node == nil {
		scripts.Flush()
	} else if err := node.FlushScripts(); err != nil {
		return forward.DownError{Cause: err}
	}
	s.out.OK()
	return nil
}
