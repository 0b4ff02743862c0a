package command

import (
	"bytes"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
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
		{name: "hello", arity: -1, flags: setsUp, run: hello, usage: "[protover [AUTH username password] [SETNAME name]]", summary: "Chooses RESP2 or RESP3, and describes the server."},
		{name: "auth", arity: -2, flags: setsUp, run: auth, usage: "[username] password", summary: "Logs in."},
		{name: "ping", arity: -1, flags: flagFast | flagQuick | flagWhileSubscribed, run: ping, usage: "[message]", summary: "Replies PONG, or the message."},
		{name: "echo", arity: 2, flags: flagFast | flagQuick, run: ping, usage: "message", summary: "Replies the message."},
		{name: "select", arity: 2, flags: flagFast | flagQuick, run: selectDB, usage: "index", summary: "Chooses one of the 16 databases."},
		{name: "reset", arity: 1, flags: ends, run: reset, summary: "Puts the connection back as it began."},
		{name: "quit", arity: -1, flags: ends, run: quit, summary: "Closes the connection."},
		{name: "client", arity: -2, flags: flagNoScript, subcommands: clientSubcommands(), summary: "Reads and sets the connection's details."},
	})
}

func hello(s *Session, args [][]byte) error {
	protocol, name := s.protocol(), s.name
	var credentials [][]byte
	var err error
	if len(args) > 0 {
		protocol, err = resp.ParseInt(args[0])
		if err != nil {
			return errProtocolNumber
		}
		if protocol != 2 && protocol != 3 {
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
		err = s.logIn(credentials[0], credentials[1])
	}
	if err != nil {
		return err
	}
	if s.caller.User == nil {
		return errHelloNoAuth
	}
	s.isRESP3, s.out.RESP3, s.name = protocol == 3, protocol == 3, name

	s.out.Map(8)
	s.out.Pair("server", "rlserver")
	s.out.Pair("version", resp.RedisVersion)
	s.out.IntPair("proto", protocol)
	s.out.IntPair("id", s.id)
	s.out.Pair("mode", s.service.mode())
	s.out.Pair("role", "master")
	s.out.String("modules")
	s.out.Array(0)
	s.out.Pair("rlserver_version", s.service.Version)
	return nil
}

func (s *settings) protocol() int64 {
	if s.isRESP3 {
		return 3
	}
	return 2
}

// okUnless replies OK, unless there is an error to return.
func (s *Session) okUnless(err error) error {
	if err == nil {
		s.out.OK()
	}
	return err
}

func ping(s *Session, args [][]byte) error {
	switch {
	case len(args) > 1:
		return resp.ArityError("ping")
	case s.isOnlyListening():
		s.out.Bulks([][]byte{[]byte("pong"), bytes.Join(args, nil)})
	case len(args) == 0:
		s.out.Status("PONG")
	default:
		s.out.Bulk(args[0])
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

func selectDB(s *Session, args [][]byte) error {
	db, err := parseDatabase(args[0])
	if err == nil && db != 0 && s.service.Node != nil {
		return errClusterDB
	}
	if err == nil {
		s.caller.DB = db
	}
	return s.okUnless(err)
}

func reset(s *Session, _ [][]byte) error {
	s.endMulti()
	s.endSubscriptions()
	s.endMonitor()
	s.settings = settings{libName: s.libName, libVersion: s.libVersion}
	s.caller.User, s.caller.DB, s.out.RESP3 = s.service.Gate.Guest(), 0, false
	s.out.Status("RESET")
	return nil
}

func quit(s *Session, _ [][]byte) error {
	s.closing = errQuit
	s.out.OK()
	return nil
}
