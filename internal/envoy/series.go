package envoy

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// The bounds on the series that are named by requests' values, and not by the rules alone.
const (
	maxDetailedSeries = 5000
	maxSeriesName     = 512
)

// usualNearShare is how much of a limit must be spent for hits to be near it. It is a float32 in
// that service too, which shows in the rounding.
const usualNearShare float32 = 0.8

// The counters of a series.
const (
	totalHits = iota
	overLimit
	nearLimit
	withinLimit
	shadowMode
	counterCount
)

// series is the hits of the descriptors that have one name.
type series struct {
	// labels are the domain and up to two entries.
	labels     [3]string
	isDetailed bool
	counters   [counterCount]atomic.Uint64
}

// add counts hits that have brought a count to this.
func (s *series) add(hits, count, limit int64, nearShare float32, isShadow bool) {
	before, near := count-hits, int64(float32(limit)*nearShare)
	over := min(hits, max(0, count-limit))
	s.addTo(totalHits, hits)
	s.addTo(overLimit, over)
	s.addTo(nearLimit, min(count, limit)-max(before, near))
	if count <= limit {
		s.addTo(withinLimit, hits)
	} else if isShadow {
		s.addTo(shadowMode, over)
	}
}

// addVerdict counts hits on a policy, which pass or fail together.
func (s *series) addVerdict(hits int64, nearShare float32, result *engine.Result) {
	if result.Outcome == policy.Allowed {
		s.add(hits, result.Limit-result.Remaining, result.Limit, nearShare, false)
	} else {
		s.add(hits, result.Limit+hits, result.Limit, nearShare, result.Outcome == policy.WouldDeny)
	}
}

func (s *series) addTo(counter int, n int64) {
	if n > 0 {
		s.counters[counter].Add(uint64(n))
	}
}

// seriesSet has a series for each rule, and a bounded number that requests have named.
type seriesSet struct {
	mu       sync.RWMutex
	byName   map[string]*series
	detailed int
}

func (c *call) seriesOf(d *descriptor) *series {
	c.text = d.AppendMetric(c.text[:0])
	return c.service.stats.series.find(c.text, d.Rule)
}

// seriesOfCheck shows no value that may be a secret.
func (c *call) seriesOfCheck(ch *check) *series {
	if ch.policy.IsSecret {
		return c.service.stats.series.find([]byte(ch.Rule.Metric()), ch.Rule)
	}
	return c.seriesOf(ch.descriptor)
}

// find returns the rule's own series if there is no room for one of this name.
func (s *seriesSet) find(name []byte, rule *rules.Rule) *series {
	s.mu.RLock()
	found := s.byName[string(name)]
	if found == nil && !s.hasRoomFor(name) {
		found = s.byName[rule.Metric()]
	}
	s.mu.RUnlock()
	if found != nil {
		return found
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasRoomFor(name) {
		name = []byte(rule.Metric())
	}
	if s.byName[string(name)] == nil {
		s.byName[string(name)] = &series{labels: labelsOf(string(name)), isDetailed: true}
		s.detailed++
	}
	return s.byName[string(name)]
}

func (s *seriesSet) hasRoomFor(name []byte) bool {
	return s.detailed < maxDetailedSeries && len(name) <= maxSeriesName
}

// follow begins the series of new rules at 0, and drops those of rules that have gone.
func (s *seriesSet) follow(set *rules.Set) {
	next := map[string]*series{}
	for _, rule := range set.Rules {
		next[rule.Metric()] = &series{labels: labelsOf(rule.Metric())}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, old := range s.byName {
		if old.isDetailed || next[name] != nil {
			next[name] = old
		}
	}
	s.byName = next
}

// totals adds up the series whose labels are the same.
func (s *seriesSet) totals() map[[3]string][counterCount]float64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	totals := map[[3]string][counterCount]float64{}
	for _, one := range s.byName {
		sums := totals[one.labels]
		for i := range sums {
			sums[i] += float64(one.counters[i].Load())
		}
		totals[one.labels] = sums
	}
	return totals
}

var (
	ipv4       = regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}`)
	separators = strings.NewReplacer(":", "_", "|", "_")
)

// labelsOf splits a name at its dots, as that service's way through StatsD does. Only the dots of an
// IPv4 address are spared.
func labelsOf(name string) (labels [3]string) {
	name = ipv4.ReplaceAllStringFunc(separators.Replace(name), func(address string) string { return strings.ReplaceAll(address, ".", "_") })
	copy(labels[:], strings.SplitN(name, ".", len(labels)+1))
	return labels
}
