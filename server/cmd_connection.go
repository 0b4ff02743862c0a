package server

import (
	"bytes"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

const (
	errProtocolNumber  resp.Error = "ERR Protocol version is not an integer or out of range"
	errProtocolVersion resp.Error = "NOPROTO unsupported protocol version"
	errHelloNoAuth     resp.Error = "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time"
	errClusterDB       resp.Error = "ERR SELECT is not allowed in cluster mode"
	errDatabase        resp.Error = "ERR DB index is out of range"
)

func connectionCommands() []*command {
	const (
		setsUp = flagLogsIn | flagNoScript
		ends   = setsUp | flagFast | flagUnqueued | flagWhileSubscribed
	)
	return inGroup("connection", []*command{
		{name: "hello", arity: -1, flags: setsUp, run: (*conn).hello, usage: "[protover [AUTH username password] [SETNAME name]]", summary: "Chooses RESP2 or RESP3, and describes the server."},
		{name: "auth", arity: -2, flags: setsUp, run: (*conn).auth, usage: "[username] password", summary: "Logs in."},
		{name: "ping", arity: -1, flags: flagFast | flagWhileSubscribed, run: (*conn).ping, usage: "[message]", summary: "Replies PONG, or the message."},
		{name: "echo", arity: 2, flags: flagFast, run: (*conn).ping, usage: "message", summary: "Replies the message."},
		{name: "select", arity: 2, flags: flagFast, run: (*conn).selectDB, usage: "index", summary: "Chooses one of the 16 databases."},
		{name: "reset", arity: 1, flags: ends, run: (*conn).reset, summary: "Puts the connection back as it began."},
		{name: "quit", arity: -1, flags: ends, run: (*conn).quit, summary: "Closes the connection."},
		{name: "client", arity: -2, flags: flagNoScript, subcommands: clientSubcommands(), summary: "Reads and sets the connection's details."},
	})
}

func (c *conn) hello(args [][]byte) error {
	protocol, name := c.protocol(), c.name
	var credentials [][]byte
	var err error
	if len(args) > 0 {
		if protocol, err = resp.ParseInt(args[0]); err != nil {
			return errProtocolNumber
		} else if protocol != 2 && protocol != 3 {
			return errProtocolVersion
		}
		args = args[1:]
	}
	for len(args) > 0 && err == nil {
		switch {
		case usertext.Is(args[0], "AUTH") && len(args) >= 3:
			credentials, args = args[1:3], args[3:]
		case usertext.Is(args[0], "SETNAME") && len(args) >= 2:
			name, err = parseClientName(args[1])
			args = args[2:]
		default:
			err = resp.Error("ERR Syntax error in HELLO option " + usertext.Quote(args[0]))
		}
	}
	if err == nil && credentials != nil {
		err = c.logIn(credentials[0], credentials[1])
	}
	if err != nil {
		return err
	} else if c.user == nil {
		return errHelloNoAuth
	}
	c.out.RESP3, c.name = protocol == 3, name

	c.out.Map(8)
	c.out.Pair("server", "rlserver")
	c.out.Pair("version", resp.RedisVersion)
	c.out.IntPair("proto", protocol)
	c.out.IntPair("id", c.id)
	c.out.Pair("mode", c.server.mode())
	c.out.Pair("role", "master")
	c.out.String("modules")
	c.out.Array(0)
	c.out.Pair("rlserver_version", c.server.config.Version)
	return nil
}

func (c *conn) protocol() int64 {
	if c.out.RESP3 {
		return 3
	}
	return 2
}

// okUnless replies OK, unless there is an error to return.
func (c *conn) okUnless(err error) error {
	if err == nil {
		c.out.OK()
	}
	return err
}

func (c *conn) ping(args [][]byte) error {
	switch {
	case len(args) > 1:
		return resp.ArityError("ping")
	case c.isOnlyListening():
		c.out.Bulks([][]byte{[]byte("pong"), bytes.Join(args, nil)})
	case len(args) == 0:
		c.out.Status("PONG")
	default:
		c.out.Bulk(args[0])
	}
	return nil
}

func parseDatabase(arg []byte) (int, error) {
	db, err := resp.ParseInt(arg)
	if err == nil && (db < 0 || db >= shards.Databases) {
		err = errDatabase
	}
	return int(db), err
}

func (c *conn) selectDB(args [][]byte) error {
	db, err := parseDatabase(args[0])
	if err == nil && db != 0 && c.server.cluster != nil {
		return errClusterDB
	} else if err == nil {
		c.db = db
	}
	return c.okUnless(err)
}

func (c *conn) reset([][]byte) error {
	c.endMulti()
	c.endSubscriptions()
	c.endMonitor()
	c.session = session{user: c.server.guest(), libName: c.libName, libVersion: c.libVersion}
	c.out.RESP3 = false
	c.out.Status("RESET")
	return nil
}

func (c *conn) quit([][]byte) error {
	c.closing = errQuit
	c.out.OK()
	return nil
}
