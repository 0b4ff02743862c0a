package requestlog

import (
	"slices"
	"strings"
)

const maxServices = 10

// signs collects what the requests show of the log as a whole.
type signs struct {
	services  []Text
	sawMethod bool
}

// isAside reports whether a line comes from where other things than requests are written:
// standard error, or a service that has logged no request, such as a database.
func (s *signs) isAside(l line) bool {
	return l.isStderr || s.isNewService(l.service)
}

func (s *signs) isNewService(name string) bool {
	return name != "" && len(s.services) < maxServices && !slices.Contains(s.services, Text(name))
}

func (s *signs) add(l line, r *Request) {
	s.sawMethod = s.sawMethod || r.Method != ""
	if s.isNewService(l.service) {
		s.services = append(s.services, Text(strings.Clone(l.service)))
	}
}
