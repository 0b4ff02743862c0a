package access

import "net/netip"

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
