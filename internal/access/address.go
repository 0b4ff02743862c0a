package access

import (
	"net/netip"
	"strings"
)

// ParseHop reads an address as a proxy writes it. It allows for a port, which some
// load balancers add.
func ParseHop(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return addr, true
	}
	withPort, err := netip.ParseAddrPort(text)
	return withPort.Addr(), err == nil
}

// networkOf returns what counts as one client: an IPv4 address, or an IPv6 /64,
// since that is what one subscriber gets.
func networkOf(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	network, _ := addr.Prefix(min(64, addr.BitLen()))
	return network
}

// SubjectOf names the client at an address: 203.0.113.7, or 2001:db8:1:2::/64.
func SubjectOf(addr netip.Addr) string {
	network := networkOf(addr)
	if network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}
