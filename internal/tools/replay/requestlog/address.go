package requestlog

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// hopList is a field that holds an address, or a list of them. It takes off what a log has added
// to each, and so leaves the header that forward auth would have read.
type hopList struct {
	// hasPorts says that the field's last hop had a port, with no brackets to set it apart.
	hasPorts bool
	header   []byte
}

// clean returns a header that lasts until the next call.
func (l *hopList) clean(text string) []byte {
	l.header = l.header[:0]
	for hop := range strings.SplitSeq(text, ",") {
		hop = trimHop(hop)
		if hop != "" && hop != "-" {
			l.header = append(append(l.header, l.withoutPort(hop)...), ',')
		}
	}
	return bytes.TrimSuffix(l.header, []byte(","))
}

// trimHop takes off quotes, parentheses, the brackets of a JSON array, the plus that IIS writes for a space,
// and the slash that Java puts first.
func trimHop(hop string) string {
	const padding = ` +"'\/()`
	if strings.ContainsAny(hop, `"'`) {
		return strings.Trim(hop, padding+"[]")
	}
	return strings.Trim(hop, padding)
}

// withoutPort is for the servers that put no brackets around IPv6 before its port. A short port then
// looks like the address's last group, and is told by whether the field's hops have had one.
func (l *hopList) withoutPort(hop string) string {
	colon := strings.LastIndexByte(hop, ':')
	if colon < 0 || strings.Trim(hop[colon+1:], "0123456789") != "" {
		l.hasPorts = false
		return hop
	}
	host, isBracketed := strings.CutSuffix(strings.TrimPrefix(hop[:colon], "["), "]")
	if _, err := netip.ParseAddr(host); err != nil {
		l.hasPorts = false
		return hop
	}
	if l.hasPorts || isBracketed || !isWholeIPv6(hop) {
		l.hasPorts = !isBracketed
		return host
	}
	return hop
}

// isWholeIPv6 reports whether a server could have written an address so. None puts :: for a single group (RFC 5952).
func isWholeIPv6(text string) bool {
	const colonsIn8Groups = 7
	_, err := netip.ParseAddr(text)
	return err == nil && (!strings.Contains(text, "::") || strings.Count(text, ":") < colonsIn8Groups ||
		strings.HasPrefix(text, "::"))
}

// lastHop reads a field on its own, while a log's format is not yet known.
func lastHop(text string) (netip.Addr, bool) {
	return access.ParseHop(new(hopList).withoutPort(trimHop(text[strings.LastIndexByte(text, ',')+1:])))
}

func isAddress(text string) bool {
	_, ok := lastHop(text)
	return ok
}

// hostOfConnection tells a connection from a subject, which no port is part of.
func (l *hopList) hostOfConnection(text string) (host string, ok bool) {
	host = l.withoutPort(text)
	if host == text {
		return "", false
	}
	_, err := strconv.ParseUint(text[strings.LastIndexByte(text, ':')+1:], 10, 16)
	return host, err == nil
}

// isClientField reports whether text can be what a server logs of where a request came from.
func isClientField(text string) bool {
	return isAddress(text) || text == "" || text == "-" || text == "unknown" || strings.HasPrefix(text, "unix")
}

// sharedSpace is private in all but name: carriers and clusters use it (RFC 6598).
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsPrivate reports whether an address cannot be that of a client on the internet. It also
// holds for ::1, whose /64 starts at the unspecified address.
func IsPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || !addr.IsGlobalUnicast() || sharedSpace.Contains(addr.Unmap())
}

// lastElement returns what follows a list's last comma.
func lastElement(list []byte) []byte { return list[bytes.LastIndexByte(list, ',')+1:] }
