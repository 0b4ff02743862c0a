package server

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

// clientFilter reports whether a connection matches.
type clientFilter func(*conn) bool

func parseClientFilter(name, value []byte) (clientFilter, error) {
	text := string(value)
	switch strings.ToUpper(string(name)) {
	case "ID":
		id, err := resp.ParseInt(value)
		if err != nil || id < 1 {
			return nil, errors.New("client-id should be greater than 0")
		}
		return func(c *conn) bool { return c.id == id }, nil
	case "ADDR":
		return func(c *conn) bool { return c.remoteName == text }, nil
	case "LADDR":
		return func(c *conn) bool { return c.localName == text }, nil
	case "USER":
		return func(c *conn) bool { return new(c.readCard()).userName() == text }, nil
	case "MAXAGE":
		seconds, err := resp.ParseInt(value)
		return func(c *conn) bool { return int64(time.Since(c.opened)/time.Second) >= seconds }, err
	case "TYPE":
		return parseClientType(value)
	}
	return nil, resp.ErrSyntax
}

func parseClientType(name []byte) (clientFilter, error) {
	switch kind := strings.ToLower(string(name)); kind {
	case "normal", "pubsub":
		return func(c *conn) bool { return c.readCard().channels > 0 == (kind == "pubsub") }, nil
	case "master", "replica", "slave":
		return func(*conn) bool { return false }, nil
	}
	return nil, resp.Error("ERR Unknown client type " + usertext.Quote(name))
}

// clientsMatching returns the connections that pass every filter.
func (c *conn) clientsMatching(filters ...clientFilter) []*conn {
	c.updateCard()
	return slices.DeleteFunc(c.server.clients.list(), func(other *conn) bool {
		return slices.ContainsFunc(filters, func(matches clientFilter) bool { return !matches(other) })
	})
}

func (c *conn) clientList(args [][]byte) (err error) {
	filter := func(*conn) bool { return true }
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
		filter = func(other *conn) bool { return ids[other.id] }
	default:
		err = resp.ErrSyntax
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, other := range c.clientsMatching(filter) {
		text.WriteString(other.describe(c.now))
	}
	c.out.Text(text.String())
	return nil
}

func (c *conn) clientKill(args [][]byte) error {
	const maxFilters = 16
	if len(args) == 1 { // the old form
		if c.kill(func(other *conn) bool { return other.remoteName == string(args[0]) }) == 0 {
			return errNoSuchClient
		}
		return c.okUnless(nil)
	} else if len(args)%2 != 0 || len(args) > 2*maxFilters {
		return resp.ErrSyntax
	}
	skipsSelf := true
	filters := []clientFilter{func(other *conn) bool { return other != c || !skipsSelf }}
	for pair := range slices.Chunk(args, 2) {
		if usertext.Is(pair[0], "SKIPME") {
			if skipsSelf = usertext.Is(pair[1], "YES"); !skipsSelf && !usertext.Is(pair[1], "NO") {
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
	c.out.Int(c.kill(filters...))
	return nil
}

func (c *conn) kill(filters ...clientFilter) int64 {
	victims := c.clientsMatching(filters...)
	for _, victim := range victims {
		if victim == c {
			c.closing = errKilled // after its reply
		} else {
			victim.socket.abort()
			c.server.clients.remove(victim)
		}
	}
	return int64(len(victims))
}
