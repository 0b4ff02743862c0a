package rules

import "strings"

// labelledEntries is how many of a descriptor's entries show in its metrics.
const labelledEntries = 2

// AppendCounter appends "domain_key_value_…_", which names the descriptor's count. As in
// that service nothing is escaped, so descriptors that are spelt alike share a count.
func (m *Match) AppendCounter(buf []byte) []byte {
	buf = append(append(buf, m.domain...), '_')
	for _, s := range m.steps {
		buf = append(append(buf, s.key...), '_')
		buf = append(append(buf, s.countedValue()...), '_')
	}
	return buf
}

// AppendMetric appends "domain.key_value.…", which names the descriptor's metrics.
func (m *Match) AppendMetric(buf []byte) []byte {
	if m.isOverride { // whose values may be subjects, which no file has asked to show
		return append(buf, m.Rule.Metric()...)
	}
	isShared := false
	for _, s := range m.steps {
		isShared = isShared || s.isShared()
	}
	buf = append(buf, m.domain...)
	for _, s := range m.steps[:min(len(m.steps), labelledEntries)] {
		buf = append(append(buf, '.'), s.key...)
		value := s.shownValue(m.Rule.hasDetailedMetric)
		if value != "" || m.Rule.hasDetailedMetric && !isShared {
			buf = append(append(buf, '_'), value...)
		}
	}
	return buf
}

// Metric names a rule's metrics as AppendMetric does when it shows no value from a request.
func (r *Rule) Metric() string {
	return strings.Join(r.Path[:min(len(r.Path), 1+labelledEntries)], ".")
}

func (s step) isShared() bool { return s.by == byWildcard && s.node.sharesThreshold }

func (s step) pattern() string { return strings.TrimPrefix(s.node.name, s.key+"_") }

func (s step) countedValue() string {
	if s.isShared() {
		return s.pattern()
	}
	return s.value
}

func (s step) shownValue(isDetailed bool) string {
	switch {
	case isDetailed || s.by == byValue || s.node.hasValueInMetric:
		return s.countedValue()
	case s.by == byWildcard:
		return s.pattern()
	}
	return ""
}
