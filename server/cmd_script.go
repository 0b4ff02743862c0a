package server

import (
	"errors"

	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/compat/script"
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

func withScripts(run func(*conn, *script.Engine, [][]byte) error) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		if c.server.config.NoScripts {
			return errScriptsOff
		}
		return run(c, c.server.scripts, args)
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

func eval(c *conn, engine *script.Engine, args [][]byte) error {
	return c.runScript(args, engine.Compile)
}

func evalSHA(c *conn, engine *script.Engine, args [][]byte) error {
	return c.runScript(args, func(sha []byte) (*script.Script, error) {
		if s := engine.Find(sha); s != nil {
			return s, nil
		}
		return nil, errNoScript
	})
}

func (c *conn) runScript(args [][]byte, find func([]byte) (*script.Script, error)) error {
	keys, err := scriptKeys(args)
	if err != nil {
		return err
	}
	s, err := find(args[0])
	if err != nil {
		return err
	}
	defer func(db int) { c.db = db }(c.db) // a script's SELECT ends with it
	return c.server.scripts.Run(s, scriptHost{c}, keys, args[2+len(keys):], &c.out)
}

// scriptHost gives a script the command table.
type scriptHost struct{ *conn }

func (h scriptHost) Interrupted() error { return h.server.interrupted() }

func (h scriptHost) Call(line [][]byte, mayWrite bool, poll func() error) (reply []byte, wrote bool, stop error) {
	c, interrupted := h.conn, h.view.Interrupted
	c.out, c.scriptOut, c.view.Interrupted = c.scriptOut, c.out, poll
	defer func() { c.out, c.scriptOut, c.view.Interrupted = c.scriptOut, c.out, interrupted }()
	c.out.Truncate(0)

	cmd, args, err := c.server.commands.resolve(line)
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
	case cmd.is(flagWalks) && !c.view.HoldsAll():
		return nil, false, errUndeclared
	default:
		next := call{cmd: cmd, args: args}
		c.showMonitors(&next, true)
		succeeded, stop := c.step(&next)
		return c.out.Bytes(), succeeded && cmd.is(flagWrite|flagPublishes), stop
	}
	c.out.Error(err.Error())
	return c.out.Bytes(), false, nil
}

func scriptLoad(c *conn, engine *script.Engine, args [][]byte) error {
	s, err := engine.Load(args[0])
	if node := c.server.cluster; err == nil && node != nil {
		if err := node.ShareScript(s.Source()); err != nil {
			return clusterDown(err)
		}
	}
	if err == nil {
		c.out.Bulk(s.SHA())
	}
	return err
}

func scriptExists(c *conn, engine *script.Engine, shas [][]byte) error {
	c.out.Array(len(shas))
	for _, sha := range shas {
		c.out.Bool(engine.Find(sha) != nil)
	}
	return nil
}

func scriptFlush(c *conn, engine *script.Engine, args [][]byte) error {
	if !compat.IsFlushMode(args) {
		return errScriptFlush
	}
	if node := c.server.cluster; node == nil {
		engine.Flush()
	} else if err := node.FlushScripts(); err != nil {
		return clusterDown(err)
	}
	c.out.OK()
	return nil
}
