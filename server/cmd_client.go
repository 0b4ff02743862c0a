package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

var (
	errTrackingMode = errors.New("rlserver sends no invalidations, so nothing may be cached: only CLIENT TRACKING ON OPTIN and OFF are accepted")
	errCaching      = errors.New("rlserver sends no invalidations, so nothing may be cached: turn off client-side caching for this call")
)

func clientSubcommands() []*command {
	return []*command{
		{name: "id", arity: 2, run: (*conn).clientID, summary: "Gives the connection's number."},
		{name: "info", arity: 2, run: (*conn).clientInfo, summary: "Describes the connection."},
		{name: "list", arity: -2, flags: flagAdmin, run: (*conn).clientList, usage: "[TYPE type|ID id ...]", summary: "Describes the connections."},
		{
			name: "kill", arity: -3, flags: flagAdmin | flagNoMulti, run: (*conn).clientKill, summary: "Closes the connections that match.",
			usage: "(address|ID id|ADDR address|LADDR address|USER name|TYPE type|MAXAGE seconds|SKIPME yes-or-no) ...",
		},
		{name: "getname", arity: 2, run: (*conn).clientGetName, summary: "Gives the connection's name."},
		{name: "setname", arity: 3, run: (*conn).clientSetName, usage: "name", summary: "Names the connection."},
		{name: "setinfo", arity: 4, run: (*conn).clientSetInfo, usage: "(LIB-NAME name|LIB-VER version)", summary: "Records the client library's name or version."},
		{name: "tracking", arity: -3, run: (*conn).clientTracking, usage: "(ON|OFF) [OPTIN] [NOLOOP]", summary: "Accepts only the mode in which nothing is cached unasked."},
		{name: "caching", arity: 3, run: func(*conn, [][]byte) error { return errCaching }, usage: "(YES|NO)", summary: "Is refused: replies may not be cached."},
		{name: "no-evict", arity: 3, run: (*conn).clientSwitch, usage: "(ON|OFF)", summary: "Has no effect: clients are not evicted."},
		{name: "no-touch", arity: 3, run: (*conn).clientSwitch, usage: "(ON|OFF)", summary: "Has no effect: reads leave no mark on keys."},
	}
}

func (c *conn) clientID([][]byte) error {
	c.out.Int(c.id)
	return nil
}

func (c *conn) clientInfo([][]byte) error {
	c.updateCard()
	c.out.Text(c.describe(c.now))
	return nil
}

func (c *conn) clientGetName([][]byte) error {
	if c.name == "" {
		c.out.Null()
	} else {
		c.out.String(c.name)
	}
	return nil
}

func (c *conn) clientSetName(args [][]byte) error {
	name, err := parseClientName(args[0])
	if err == nil {
		c.name = name
	}
	return c.okUnless(err)
}

func parseClientName(arg []byte) (string, error) { return parseLabel("Client names", arg) }

// parseLabel reads text that CLIENT INFO will show between spaces.
func parseLabel(what string, arg []byte) (string, error) {
	switch {
	case len(arg) > maxNameSize:
		return "", fmt.Errorf("%s cannot be longer than %d bytes", what, maxNameSize)
	case slices.ContainsFunc(arg, func(b byte) bool { return b <= ' ' || b > '~' }):
		return "", resp.Error("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return string(arg), nil
}

func (c *conn) clientSetInfo(args [][]byte) error {
	field := &c.libName
	switch {
	case usertext.Is(args[0], "LIB-NAME"):
	case usertext.Is(args[0], "LIB-VER"):
		field = &c.libVersion
	default:
		return resp.Error("ERR Unrecognized option " + usertext.Quote(args[0]))
	}
	label, err := parseLabel(string(args[0]), args[1])
	if err == nil {
		*field = label
	}
	return c.okUnless(err)
}

func parseSwitch(arg []byte) (on bool, err error) {
	if on = usertext.Is(arg, "ON"); !on && !usertext.Is(arg, "OFF") {
		return false, resp.ErrSyntax
	}
	return on, nil
}

func (c *conn) clientSwitch(args [][]byte) error {
	_, err := parseSwitch(args[0])
	return c.okUnless(err)
}

// clientTracking accepts OPTIN, which rueidis sends on every connection. It is
// safe because CLIENT CACHING, without which it caches nothing, is refused.
func (c *conn) clientTracking(args [][]byte) error {
	on, err := parseSwitch(args[0])
	if err != nil {
		return err
	}
	optIn := false
	for _, option := range args[1:] {
		switch {
		case usertext.Is(option, "OPTIN"):
			optIn = true
		case !usertext.Is(option, "NOLOOP"):
			return errTrackingMode
		}
	}
	if on && !optIn {
		return errTrackingMode
	}
	c.tracking = on
	c.out.OK()
	return nil
}
