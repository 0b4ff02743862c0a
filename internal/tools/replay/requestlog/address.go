package requestlog

import (
	"net/netip"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// parseAddress takes the last of a list of hops, which is the only one that the client
// cannot have written.
func parseAddress(text string) (netip.Addr, bool) {
	// IIS writes a plus for each space.
	hop := strings.TrimPrefix(text[strings.LastIndexByte(text, ',')+1:], "+")
	addr, ok := access.ParseHop(hop)
	if colon := strings.LastIndexByte(hop, ':'); !ok && colon > 0 && strings.Trim(hop[colon+1:], "0123456789") == "" {
		return access.ParseHop(hop[:colon]) // some servers put no brackets around IPv6 before its port
	}
	return addr, ok
}

func isAddress(text string) bool {
	_, ok := parseAddress(text)
	return ok
}

// isAddressWithPort tells a connection from a subject, which no port is part of.
func isAddressWithPort(text string) bool {
	if !strings.Contains(text, ":") {
		return false
	}
	_, err := netip.ParseAddrPort(text)
	return err == nil
}

// isClientField reports whether text can be what a server logs of where a request came from.
func isClientField(text string) bool {
	return isAddress(text) || text == "" || text == "-" || strings.HasPrefix(text, "unix")
}

// sharedSpace is private in all but name: carriers and clusters use it (RFC 6598).
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsPrivate reports whether an address cannot be that of a client on the internet. It also
// holds for ::1, whose /64 starts at the unspecified address.
func IsPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || !addr.IsGlobalUnicast() || sharedSpace.Contains(addr)
}

// listsHop reports whether an address is any of a list of hops.
func listsHop(hops string, addr netip.Addr) bool {
	for hop := range strings.SplitSeq(hops, ",") {
		if listed, _ := parseAddress(hop); listed.Unmap() == addr.Unmap() {
			return true
		}
	}
	return false
}
