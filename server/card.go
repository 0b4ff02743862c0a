package server

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
)

// card is what other connections may know of one, as of its last reply.
type card struct {
	mu sync.Mutex
	cardFields
}

type cardFields struct {
	session
	lastCommand          *command
	lastActive           algorithms.Micros
	protocol             int64
	channels, queued     int // queued is -1 outside a MULTI
	isBlocked, isMonitor bool
}

func (c *conn) updateCard() {
	c.card.mu.Lock()
	defer c.card.mu.Unlock()
	card := &c.card.cardFields
	card.session, card.lastCommand, card.lastActive, card.protocol = c.session, c.lastCommand, c.now, c.protocol()
	card.channels, card.queued, card.isBlocked, card.isMonitor = 0, -1, c.holdUntil != 0, c.monitor != nil
	if c.subscriber != nil {
		card.channels = c.subscriber.Channels()
	}
	if c.multi != nil {
		card.queued = len(c.multi.calls)
	}
}

func (c *conn) readCard() cardFields {
	c.card.mu.Lock()
	defer c.card.mu.Unlock()
	return c.card.cardFields
}

func (f *cardFields) userName() string {
	if f.user == nil {
		return access.DefaultName
	}
	return f.user.Name
}

// nameAddresses returns a connection's two ends, as Redis writes them.
func nameAddresses(netConn net.Conn) (remote, local string) {
	if unix, ok := netConn.LocalAddr().(*net.UnixAddr); ok {
		return unix.Name + ":0", unix.Name + ":0"
	}
	return netConn.RemoteAddr().String(), netConn.LocalAddr().String()
}

// describe returns the connection's line in CLIENT LIST. Any goroutine may call it.
func (c *conn) describe(now algorithms.Micros) string {
	card, command := c.readCard(), "NULL"
	if card.lastCommand != nil {
		command = card.lastCommand.name
	}
	flags := thatApply(word{"O", card.isMonitor}, word{"P", card.channels > 0}, word{"x", card.queued >= 0}, word{"b", card.isBlocked}, word{"t", card.tracking})
	return fmt.Sprintf(
		"id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=0 multi=%d cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.remoteName, c.localName, card.name, time.Since(c.opened)/time.Second, max(0, now-card.lastActive)/algorithms.Second,
		cmp.Or(strings.Join(flags, ""), "N"), card.db, card.channels, card.queued, command, card.userName(), card.protocol, card.libName, card.libVersion)
}
