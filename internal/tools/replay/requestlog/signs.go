package requestlog

import (
	"slices"
	"strings"
)

const (
	// watchedRequests is how many are searched for a proxy's header.
	watchedRequests = 1000
	maxServices     = 10
)

// signs collects what suggests that the requests were not read as they were made.
type signs struct {
	forwarded role
	// Of the watched requests, proxied are from an address that the header does not list, and
	// privateHops have a list for their address, which ends in a private one.
	watched, proxied, privateHops int

	services  []Text
	sawMethod bool
}

func newSigns(fields []string) signs {
	return signs{forwarded: newRole(inOrderOf(fields, forwardedNames)...)}
}

// isAside reports whether a line comes from where other things than requests are written:
// standard error, or a service that has logged no request, such as a database.
func (s *signs) isAside(l line) bool {
	return l.isStderr || s.isNewService(l.service)
}

func (s *signs) isNewService(name string) bool {
	return name != "" && len(s.services) < maxServices && !slices.Contains(s.services, Text(name))
}

func (s *signs) add(l line, r *Request, f *format, c *columns) {
	s.sawMethod = s.sawMethod || r.Method != ""
	if s.isNewService(l.service) {
		s.services = append(s.services, Text(strings.Clone(l.service)))
	}
	if !r.IsAnonymous || s.watched == watchedRequests {
		return
	}
	s.watched++
	address, hops := c.address.read(f), s.forwarded.read(f)
	addr, ok := parseAddress(address)
	if ok && isAddress(hops) && !listsHop(hops, addr) {
		s.proxied++
	}
	if ok && strings.Contains(address, ",") && IsPrivate(addr) {
		s.privateHops++
	}
}

// proxyHeader returns the field that names another client for most requests, if one does.
func (s *signs) proxyHeader(fields []string) Text {
	if 2*s.proxied <= s.watched {
		return ""
	}
	return Text(fields[s.forwarded.columns[slices.Index(s.forwarded.wasUsed, true)]])
}
