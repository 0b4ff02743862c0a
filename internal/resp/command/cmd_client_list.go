package command

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

// clientFilter reports whether a connection matches.
type clientFilter func(*Session) bool

func parseClientFilter(name, value []byte) (clientFilter, error) {
	text := string(value)
	switch strings.ToUpper(string(name)) {
	case "ID":
		id, err := resp.ParseInt(value)
		if err != nil || id < 1 {
			return nil, errors.New("client-id should be greater than 0")
		}
		return func(s *Session) bool { return s.id == id }, nil
	case "ADDR":
		return func(s *Session) bool { return s.caller.Name == text }, nil
	case "LADDR":
		return func(s *Session) bool { return s.localAddr == text }, nil
	case "USER":
		return func(s *Session) bool { return s.readInfo().userName() == text }, nil
	case "MAXAGE":
		seconds, err := resp.ParseInt(value)
		return func(s *Session) bool { return int64(time.Since(s.opened)/time.Second) >= seconds }, err
	case "TYPE":
		return parseClientType(value)
	}
	return nil, resp.ErrSyntax
}

func parseClientType(name []byte) (clientFilter, error) {
	switch kind := strings.ToLower(string(name)); kind {
	case "normal", "pubsub":
		return func(s *Session) bool { return s.readInfo().channels > 0 == (kind == "pubsub") }, nil
	case "master", "replica", "slave":
		return func(*Session) bool { return false }, nil
	}
	return nil, resp.Error("ERR Unknown client type " + usertext.Quote(name))
}

// clientsMatching returns the connections that pass every filter.
func (s *Session) clientsMatching(filters ...clientFilter) []*Session {
	s.publishInfo()
	return slices.DeleteFunc(s.service.clients.list(), func(other *Session) bool {
		return slices.ContainsFunc(filters, func(matches clientFilter) bool { return !matches(other) })
	})
}

func clientList(s *Session, args [][]byte) (err error) {
	filter := func(*Session) bool { return true }
	switch {
	case len(args) == 0:
	case len(args) == 2 && usertext.Is(args[0], "TYPE"):
		filter, err = parseClientType(args[1])
	case len(args) >= 2 && usertext.Is(args[0], "ID"):
		ids := map[int64]bool{}
		for _, arg := range args[1:] {
			id, err := resp.ParseInt(arg)
			if err != nil {
				return resp.Error("ERR Invalid client ID")
			}
			ids[id] = true
		}
		filter = func(other *Session) bool { return ids[other.id] }
	default:
		err = resp.ErrSyntax
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, other := range s.clientsMatching(filter) {
		text.WriteString(other.describe(s.caller.Now))
	}
	s.out.Text(text.String())
	return nil
}

func clientKill(s *Session, args [][]byte) error {
	const maxFilters = 16
	if len(args) == 1 { // the old form
		if s.kill(func(other *Session) bool { return other.caller.Name == string(args[0]) }) == 0 {
			return errNoSuchClient
		}
		return s.okUnless(nil)
	}
	if len(args)%2 != 0 || len(args) > 2*maxFilters {
		return resp.ErrSyntax
	}
	skipsSelf := true
	filters := []clientFilter{func(other *Session) bool { return other != s || !skipsSelf }}
	for pair := range slices.Chunk(args, 2) {
		if usertext.Is(pair[0], "SKIPME") {
			skipsSelf = usertext.Is(pair[1], "YES")
			if !skipsSelf && !usertext.Is(pair[1], "NO") {
				return resp.ErrSyntax
			}
			continue
		}
		filter, err := parseClientFilter(pair[0], pair[1])
		if err != nil {
			return err
		}
		filters = append(filters, filter)
	}
	s.out.Int(s.kill(filters...))
	return nil
}

func (s *Session) kill(filters ...clientFilter) int64 {
	victims := s.clientsMatching(filters...)
	for _, victim := range victims {
		if victim == s {
			s.closing = errKilled // after its reply
		} else {
			victim.conn.Abort()
			s.service.clients.remove(victim)
		}
	}
	return int64(len(victims))
}
