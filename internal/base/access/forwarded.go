package access

import (
	"bytes"
	"net/netip"
	"slices"
)

// ClientIn finds the client in the lines of a header that lists hops, such as X-Forwarded-For or Forwarded, or that has
// just one. It believes the last hop, and the one before each that is trusted. The rest, the client may have written.
//
// If it comes to a hop that is no address, it is not sure, and returns the one after that, if there is any.
func ClientIn(header string, lines [][]byte, trusted []netip.Prefix) (client netip.Addr, isSure bool) {
	for _, line := range slices.Backward(lines) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop := bytes.TrimSpace(line[comma+1:])
			line = line[:max(0, comma)]
			if len(hop) == 0 {
				continue
			}
			if header == "Forwarded" {
				hop = forwardedFor(hop)
			}
			addr, ok := ParseHop(string(hop))
			if !ok {
				return client, false
			}
			client = addr.Unmap().WithZone("")
			if !slices.ContainsFunc(trusted, func(network netip.Prefix) bool { return network.Contains(client) }) {
				return client, true
			}
		}
	}
	return client, client.IsValid()
}

// forwardedFor returns the node in an element of RFC 7239. It passes over quoted values, such as a host that the client has chosen.
func forwardedFor(element []byte) []byte {
	isQuoted := false
	for pair := range bytes.SplitSeq(element, []byte(";")) {
		if name, value, _ := bytes.Cut(bytes.TrimSpace(pair), []byte("=")); !isQuoted && bytes.EqualFold(name, []byte("for")) {
			return bytes.Trim(value, `"`)
		}
		isQuoted = isQuoted != (bytes.Count(pair, []byte(`"`))%2 == 1)
	}
	return nil
}
