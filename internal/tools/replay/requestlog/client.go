package requestlog

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// clientFinder gives forward auth's code the hops that a record lists.
type clientFinder struct {
	// address has the last hop, or several. forwarded is a proxy's header, which has those before.
	address, forwarded role
	// isForwardedSyntax marks the fields that are in the syntax of RFC 7239.
	isForwardedSyntax []bool
	trusted           []netip.Prefix

	// Reused from one record to the next. The lines are those of the header, and then of the address.
	lists [2]hopList
	lines [2][]byte

	// usedHeader says that some client was found in the header.
	usedHeader bool
	doubts     doubts
}

func newClientFinder(fields []string, address, forwarded role, trusted []netip.Prefix) clientFinder {
	c := clientFinder{address: address, forwarded: forwarded, trusted: trusted}
	for _, field := range fields {
		c.isForwardedSyntax = append(c.isForwardedSyntax, strings.HasSuffix(plainName(field), "forwarded"))
	}
	return c
}

// find names the client of the current record. If no field has an address, it returns the first text
// that there is in place of one, such as a host's name.
func (c *clientFinder) find(f *format) (name string) {
	c.lines[0] = nil
	if text, at := c.forwarded.readFrom(f, 0); text != "" {
		c.lines[0] = c.header(&c.lists[0], text, c.forwarded.columns[at])
	}
	for text, at := c.address.readFrom(f, 0); text != ""; text, at = c.address.readFrom(f, at+1) {
		c.lines[1] = c.header(&c.lists[1], text, c.address.columns[at])
		last := lastElement(c.lines[1])
		if len(last) == 0 {
			continue
		}
		if client, _ := access.ClientIn(forwardedFor, c.lines[:], c.trusted); client.IsValid() {
			if !c.usedHeader && len(c.lines[0]) > 0 {
				alone, _ := access.ClientIn(forwardedFor, c.lines[1:], c.trusted)
				c.usedHeader = alone != client
			}
			c.doubts.addClient(client, c.relayedBy(client))
			var buf [len("ffff:ffff:ffff:ffff::/64")]byte
			return string(access.AppendSubject(buf[:0], client))
		}
		if name == "" {
			name = string(last)
		}
	}
	c.doubts.addName(name)
	return name
}

const forwardedFor = "X-Forwarded-For"

// header returns a field's hops as X-Forwarded-For would list them.
func (c *clientFinder) header(list *hopList, text string, field column) []byte {
	if !c.isForwardedSyntax[field] {
		return list.clean(text)
	}
	var hops []string
	for element := range bytes.SplitSeq([]byte(text), []byte(",")) {
		addr, _ := access.ClientIn("Forwarded", [][]byte{element}, nil)
		hops = append(hops, addr.String()) // which is no address if the hop is none
	}
	return list.clean(strings.Join(hops, ","))
}

// relayedBy reports whether the client passed on the request of another, and so may be a proxy. A private
// address before a public one is only the client's own network.
func (c *clientFinder) relayedBy(client netip.Addr) bool {
	if len(c.lines[0]) == 0 && !slices.Contains(c.lines[1], ',') {
		return false
	}
	var before netip.Addr
	for _, line := range c.lines {
		for hop := range bytes.FieldsFuncSeq(line, func(r rune) bool { return r == ',' }) {
			addr, _ := access.ClientIn(forwardedFor, [][]byte{hop}, nil)
			if addr == client {
				return before.IsValid() && (IsPrivate(client) || !IsPrivate(before))
			}
			before = addr
		}
	}
	return false
}
