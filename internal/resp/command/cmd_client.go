package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

var (
	errTrackingMode = errors.New("rlserver sends no invalidations, so nothing may be cached: only CLIENT TRACKING ON OPTIN and OFF are accepted")
	errCaching      = errors.New("rlserver sends no invalidations, so nothing may be cached: turn off client-side caching for this call")
)

func clientSubcommands() []*command {
	return []*command{
		{name: "id", arity: 2, run: clientID, summary: "Gives the connection's number."},
		{name: "info", arity: 2, run: describeClient, summary: "Describes the connection."},
		{name: "list", arity: -2, flags: flagAdmin, run: clientList, usage: "[TYPE type|ID id ...]", summary: "Describes the connections."},
		{
			name: "kill", arity: -3, flags: flagAdmin | flagNoMulti, run: clientKill, summary: "Closes the connections that match.",
			usage: "(address|ID id|ADDR address|LADDR address|USER name|TYPE type|MAXAGE seconds|SKIPME yes-or-no) ...",
		},
		{name: "getname", arity: 2, run: clientGetName, summary: "Gives the connection's name."},
		{name: "setname", arity: 3, run: clientSetName, usage: "name", summary: "Names the connection."},
		{name: "setinfo", arity: 4, run: clientSetInfo, usage: "(LIB-NAME name|LIB-VER version)", summary: "Records the client library's name or version."},
		{name: "tracking", arity: -3, run: clientTracking, usage: "(ON|OFF) [OPTIN] [NOLOOP]", summary: "Accepts only the mode in which nothing is cached unasked."},
		{name: "caching", arity: 3, run: func(*Session, [][]byte) error { return errCaching }, usage: "(YES|NO)", summary: "Is refused: replies may not be cached."},
		{name: "no-evict", arity: 3, run: clientSwitch, usage: "(ON|OFF)", summary: "Has no effect: clients are not evicted."},
		{name: "no-touch", arity: 3, run: clientSwitch, usage: "(ON|OFF)", summary: "Has no effect: reads leave no mark on keys."},
	}
}

func clientID(s *Session, _ [][]byte) error {
	s.out.Int(s.id)
	return nil
}

func describeClient(s *Session, _ [][]byte) error {
	s.publishInfo()
	s.out.Text(s.describe(s.caller.Now))
	return nil
}

func clientGetName(s *Session, _ [][]byte) error {
	if s.name == "" {
		s.out.Null()
	} else {
		s.out.String(s.name)
	}
	return nil
}

func clientSetName(s *Session, args [][]byte) error {
	name, err := parseClientName(args[0])
	if err == nil {
		s.name = name
	}
	return s.okUnless(err)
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

func clientSetInfo(s *Session, args [][]byte) error {
	field := &s.libName
	switch {
	case usertext.Is(args[0], "LIB-NAME"):
	case usertext.Is(args[0], "LIB-VER"):
		field = &s.libVersion
	default:
		return resp.Error("ERR Unrecognized option " + usertext.Quote(args[0]))
	}
	label, err := parseLabel(string(args[0]), args[1])
	if err == nil {
		*field = label
	}
	return s.okUnless(err)
}

func parseSwitch(arg []byte) (on bool, err error) {
	on = usertext.Is(arg, "ON")
	if !on && !usertext.Is(arg, "OFF") {
		return false, resp.ErrSyntax
	}
	return on, nil
}

func clientSwitch(s *Session, args [][]byte) error {
	_, err := parseSwitch(args[0])
	return s.okUnless(err)
}

// clientTracking accepts OPTIN, which rueidis sends on every connection. It is
// safe because CLIENT CACHING, without which it caches nothing, is refused.
func clientTracking(s *Session, args [][]byte) error {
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
	s.isTracking = on
	s.out.OK()
	return nil
}
