package access

import (
	"bytes"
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

// nat64 is where a translator puts IPv4 clients (RFC 6052).
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Unwrap returns the IPv4 address that an IPv6 one stands for, if it does, and drops any zone.
func Unwrap(addr netip.Addr) netip.Addr {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		whole := addr.As16()
		return netip.AddrFrom4([4]byte(whole[12:]))
	}
	return addr
}

// networkOf returns what counts as one client: an IPv4 address, or an IPv6 /64,
// since that is what one subscriber gets.
func networkOf(addr netip.Addr) netip.Prefix {
	addr = Unwrap(addr)
	network, _ := addr.Prefix(min(64, addr.BitLen()))
	return network
}

// AppendSubject appends the name of the client at an address: 203.0.113.7, or 2001:db8:1:2::/64.
func AppendSubject(buf []byte, addr netip.Addr) []byte {
	if network := networkOf(addr); !network.IsSingleIP() {
		return network.AppendTo(buf)
	}
	return Unwrap(addr).AppendTo(buf)
}

// NameOf writes a network, or just its address if it has only one.
func NameOf(network netip.Prefix) string {
	if network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}

// ParseClients is ParseNetwork, and also takes an address as a proxy writes it.
func ParseClients(text string) (netip.Prefix, bool) {
	if strings.Contains(text, "/") {
		return ParseNetwork(strings.TrimSpace(text))
	}
	addr, ok := ParseHop(text)
	return networkOf(addr), ok
}

// ParseNetwork reads an address or a CIDR block, as the clients that are in it. So it
// never gives less than an IPv6 /64.
func ParseNetwork(text string) (netip.Prefix, bool) {
	if !strings.Contains(text, "/") {
		addr, err := netip.ParseAddr(text)
		return networkOf(addr), err == nil
	}
	block, err := netip.ParsePrefix(text)
	if err != nil {
		return block, false
	}
	const wrapperBits = 96
	addr, bits := block.Addr(), min(64, block.Bits())
	if inner := Unwrap(addr); inner != addr && block.Bits() >= wrapperBits {
		addr, bits = inner, block.Bits()-wrapperBits
	}
	return netip.PrefixFrom(addr, bits).Masked(), true
}

// ClientNamed returns the one name of the client at an address, however that is written. Any
// other text stays as it is.
func ClientNamed(text []byte) []byte {
	if !bytes.ContainsAny(text, ":/[ \t") { // as in most calls
		return text
	}
	if network, ok := ParseClients(string(text)); ok && network == networkOf(network.Addr()) {
		return []byte(NameOf(network))
	}
	return text
}
