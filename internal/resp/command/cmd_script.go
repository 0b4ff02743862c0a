package command

import (
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/internal/redis/script"
)

const (
	errScriptsOff   resp.Error = "ERR scripts are turned off, by --no-scripts"
	errNoScript     resp.Error = "NOSCRIPT No matching script. Please use EVAL."
	errNegativeKeys resp.Error = "ERR Number of keys can't be negative"
	errTooManyKeys  resp.Error = "ERR Number of keys can't be greater than number of args"
	errScriptFlush  resp.Error = "ERR SCRIPT FLUSH only support SYNC|ASYNC option"
)

// What EVAL, FCALL and their kin have in common.
const (
	runsScript  = flagView | flagScript | flagNoScript | flagQuick
	scriptUsage = " numkeys [key ...] [arg ...]"
)

var keysOfScript = keySpec{countAt: 2, find: scriptKeys}

func scriptCommands() []*command {
	return inGroup("scripting", []*command{
		{name: "eval", arity: -3, flags: runsScript, keys: keysOfScript, run: evaluate(bySource, false),
			usage: "script" + scriptUsage, summary: "Runs a Lua script."},
		{name: "evalsha", arity: -3, flags: runsScript, keys: keysOfScript, run: evaluate(bySHA, false),
			usage: "sha1" + scriptUsage, summary: "Runs a Lua script that the server has."},
		{name: "eval_ro", arity: -3, flags: runsScript | flagReadOnly, keys: keysOfScript, run: evaluate(bySource, true),
			usage: "script" + scriptUsage, summary: "Runs a Lua script that may not write."},
		{name: "evalsha_ro", arity: -3, flags: runsScript | flagReadOnly, keys: keysOfScript, run: evaluate(bySHA, true),
			usage: "sha1" + scriptUsage, summary: "Runs one that the server has, and that may not write."},
		{name: "script", arity: -2, flags: flagNoScript, summary: "Manages the script cache.", subcommands: []*command{
			{name: "load", arity: 3, flags: flagKeepsScript, run: withScripts(scriptLoad), usage: "script", summary: "Keeps a script, and gives its SHA-1."},
			{name: "exists", arity: -3, flags: flagReveals, run: withScripts(scriptExists), usage: "sha1 ...", summary: "Tells which scripts the server has."},
			{name: "kill", arity: 2, flags: flagKeepsScript, run: killOldest(false), summary: "Stops and undoes the script that has run longest."},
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

func bySource(s *Session, source []byte) (*script.Script, error) {
	if !s.isShortRun {
		return s.service.Scripts.Compile(source)
	}
	if found := s.service.Scripts.FindSource(source); found != nil {
		return found, nil
	}
	return nil, script.ErrNotShort
}

func bySHA(s *Session, sha []byte) (*script.Script, error) {
	if found := s.service.Scripts.Find(sha); found != nil {
		return found, nil
	}
	return nil, errNoScript
}

func evaluate(find func(*Session, []byte) (*script.Script, error), isReadOnly bool) func(*Session, [][]byte) error {
	return withScripts(func(s *Session, _ *script.Engine, args [][]byte) error {
		keys, err := scriptKeys(args)
		if err != nil {
			return err
		}
		found, err := find(s, args[0])
		if err != nil {
			return err
		}
		return s.runScript(found, keys, args[2+len(keys):], isReadOnly)
	})
}

func (s *Session) runScript(found *script.Script, keys, args [][]byte, isReadOnly bool) error {
	job := script.Job{
		Script: found, Server: scriptHost{s}, User: s.caller.User.Name, Keys: keys, Args: args,
		IsReadOnly: isReadOnly, IsShort: s.isShortRun, Memory: s.service.ClientMemory,
		Transaction: &s.variables, IsLastAttempt: s.view.HoldsAll(),
	}
	if !s.deadline.IsZero() {
		job.SharedTime = &s.scriptTime
	}
	db, interrupted := s.caller.DB, s.view.Interrupted
	err := s.service.Scripts.Run(&job, &s.out)
	s.caller.DB, s.view.Interrupted = db, interrupted // a script's SELECT ends with it
	return err
}

// runsInSight picks functions or scripts: anyone's for an admin, and otherwise the user's own.
func (s *Session) runsInSight(isFunction bool) func(*script.Running) bool {
	user := s.caller.User
	return func(r *script.Running) bool {
		return r.Script.IsFunction() == isFunction && (user.IsUnrestricted() || r.User == user.Name)
	}
}

func killOldest(isFunction bool) func(*Session, [][]byte) error {
	return withScripts(func(s *Session, scripts *script.Engine, _ [][]byte) error {
		if !scripts.KillOldest(s.runsInSight(isFunction)) {
			return errNotBusy
		}
		s.out.OK()
		return nil
	})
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
