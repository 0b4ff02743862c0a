package server

import (
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/shards"
)

// redisVersion is what HELLO and INFO give as the version, since clients choose
// their features by it. Ours is in rlserver_version.
const redisVersion = "7.2.0"

const (
	errProtocolNumber  redisError = "ERR Protocol version is not an integer or out of range"
	errProtocolVersion redisError = "NOPROTO unsupported protocol version"
	errWrongPassword   redisError = "WRONGPASS invalid username-password pair or user is disabled."
	errNoPassword      redisError = "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?"
	errDatabase        redisError = "ERR DB index is out of range"
)

func connectionCommands() []*command {
	username, password, message := value("username", kindString), value("password", kindString), value("message", kindString)
	return inGroup("connection", []*command{
		{
			name: "hello", arity: -1, flags: flagFast, run: (*conn).hello, summary: "Chooses RESP2 or RESP3, and describes the server.",
			syntax: []argument{block("arguments",
				value("protover", kindInteger),
				block("auth", username, password).after("AUTH").optional(),
				value("clientname", kindString).after("SETNAME").optional(),
			).optional()},
		},
		{name: "auth", arity: -2, flags: flagFast, run: (*conn).auth, syntax: []argument{username.optional(), password}, summary: "Logs in. The default user needs no password."},
		{name: "ping", arity: -1, maxArgs: 2, flags: flagFast, run: (*conn).ping, syntax: []argument{message.optional()}, summary: "Replies PONG, or the message."},
		{name: "echo", arity: 2, flags: flagFast, run: (*conn).ping, syntax: []argument{message}, summary: "Replies the message."},
		{name: "select", arity: 2, flags: flagFast, run: (*conn).selectDB, syntax: []argument{value("index", kindInteger)}, summary: "Chooses one of the 16 databases."},
		{name: "reset", arity: 1, flags: flagFast, run: (*conn).reset, summary: "Puts the connection back as it began."},
		{name: "quit", arity: -1, flags: flagFast, run: (*conn).quit, summary: "Closes the connection."},
		{name: "client", arity: -2, subcommands: clientSubcommands(), summary: "Reads and sets the connection's details."},
	})
}

func (c *conn) hello(args [][]byte) error {
	protocol, name := c.protocol(), c.name
	var err error
	if len(args) > 0 {
		if protocol, err = parseInteger(args[0]); err != nil {
			return errProtocolNumber
		} else if protocol != 2 && protocol != 3 {
			return errProtocolVersion
		}
		args = args[1:]
	}
	for len(args) > 0 && err == nil {
		switch {
		case resp.Is(args[0], "AUTH") && len(args) >= 3:
			err, args = checkUser(args[1]), args[3:]
		case resp.Is(args[0], "SETNAME") && len(args) >= 2:
			name, err = parseClientName(args[1])
			args = args[2:]
		default:
			err = redisError("ERR Syntax error in HELLO option " + resp.Quote(args[0]))
		}
	}
	if err != nil {
		return err
	}
	c.out.RESP3, c.name = protocol == 3, name

	c.out.Map(8)
	c.out.Pair("server", "rlserver")
	c.out.Pair("version", redisVersion)
	c.out.IntPair("proto", protocol)
	c.out.IntPair("id", c.id)
	c.out.Pair("mode", "standalone")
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

// checkUser does as a Redis with no password set: any will do for "default".
func checkUser(name []byte) error {
	if string(name) != "default" {
		return errWrongPassword
	}
	return nil
}

func (c *conn) auth(args [][]byte) error {
	switch len(args) {
	case 1:
		return errNoPassword
	case 2:
		return c.okUnless(checkUser(args[0]))
	}
	return errSyntax
}

// okUnless replies OK, unless there is an error to return.
func (c *conn) okUnless(err error) error {
	if err == nil {
		c.out.OK()
	}
	return err
}

func (c *conn) ping(args [][]byte) error {
	if len(args) == 0 {
		c.out.Status("PONG")
	} else {
		c.out.Bulk(args[0])
	}
	return nil
}

func (c *conn) selectDB(args [][]byte) error {
	db, err := parseInteger(args[0])
	if err != nil {
		return err
	}
	if db < 0 || db >= shards.Databases {
		return errDatabase
	}
	c.db = int(db)
	c.out.OK()
	return nil
}

func (c *conn) reset([][]byte) error {
	c.session = session{libName: c.libName, libVersion: c.libVersion}
	c.out.RESP3 = false
	c.out.Status("RESET")
	return nil
}

func (c *conn) quit([][]byte) error {
	c.closing = errQuit
	c.out.OK()
	return nil
}
