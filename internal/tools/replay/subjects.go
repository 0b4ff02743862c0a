package replay

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
)

const mapEntrySize = 64

// identity tells an address from a subject that spells one.
type identity struct {
	name        string
	isAnonymous bool
}

// subject is all that is kept about one.
type subject struct {
	identity
	choice policy.Choice
	counts Point
	// tracks has one for each of the policy's limits, but is not used for those with a per value.
	tracks []track
	// uses has one for each rule that has applied, which is more if the plan has changed.
	uses []use
}

func (s *subject) requests() int64 { return s.counts.Allowed + s.counts.Denied }

// use is how one subject fared under one limit.
type use struct {
	limit *limit
	// demand is the most that it had in use at once, for any one per value.
	demand    int64
	hasDenied bool
	// deniedBy says the same of each of the limit's candidates.
	deniedBy [len(compared)]bool
}

// limit is one of the policy's, or one that replaces it for some subjects.
type limit struct {
	policy.Limit
	position         int
	requests, denied int64
	comparison       comparison
}

type limitKey struct {
	position int
	scope    string
}

type perKey struct {
	subject  *subject
	position int
	value    string
}

// subjects is all that a log has named, and the limits that have applied to any of them.
type subjects struct {
	policy   *policy.Policy
	compares bool

	all       map[identity]*subject
	perTracks map[perKey]*track
	limits    map[limitKey]*limit
	// bytes is about what they take, without the logs that grow in them.
	bytes int64
}

func newSubjects(p *policy.Policy, compares bool) *subjects {
	return &subjects{policy: p, compares: compares, all: map[identity]*subject{}, perTracks: map[perKey]*track{}, limits: map[limitKey]*limit{}}
}

// find adds a subject that is new.
func (set *subjects) find(name string, isAnonymous bool) *subject {
	if s := set.all[identity{name, isAnonymous}]; s != nil {
		return s
	}
	// The copy lets go of the line that the name is part of.
	s := &subject{identity: identity{strings.Clone(name), isAnonymous}, choice: set.policy.Choose([]byte(name), isAnonymous)}
	if !s.choice.IsExempt {
		s.tracks = make([]track, len(set.policy.Limits))
	}
	set.bytes += mapEntrySize + int64(unsafe.Sizeof(*s)) + int64(len(name)) + int64(len(s.tracks))*set.trackSize()
	set.all[s.identity] = s
	return s
}

func (set *subjects) trackSize() int64 {
	if set.compares {
		return int64(unsafe.Sizeof(track{}) + unsafe.Sizeof(trials{}))
	}
	return int64(unsafe.Sizeof(track{}))
}

// record counts a request. If it was denied, cause is its limit's position from 1, or 0 for a ban.
func (set *subjects) record(q *request, counted Point, cause int) error {
	s := q.subject
	s.counts.add(counted)
	s.choice.CallPlan = q.plan
	for i := range s.tracks {
		own := &set.policy.Limits[i]
		amount, value, ok := q.chargeTo(own)
		if !ok {
			continue
		}
		u, err := set.findUse(s, i)
		if err != nil {
			return err
		}
		u.limit.requests++
		if counted.Denied > 0 && cause == i+1 {
			u.limit.denied++
			u.hasDenied = true
		}
		if err := set.findTrack(s, i, value).add(u, charge{q.time, amount}, s.choice.DisplacedBy(own, &u.limit.Rule)); err != nil {
			return err
		}
	}
	return nil
}

// findUse returns the use of the rule that now applies at a position.
func (set *subjects) findUse(s *subject, position int) (u *use, err error) {
	own := &set.policy.Limits[position]
	chosen, scope := s.choice.Of(own)
	if i := slices.IndexFunc(s.uses, func(u use) bool { return u.limit.position == position && u.limit.Scope == scope }); i >= 0 {
		return &s.uses[i], nil
	}
	l := set.limits[limitKey{position, scope}]
	if l == nil {
		l = &limit{Limit: *own, position: position}
		l.Text, l.Rule, l.Scope = chosen.Text, chosen.Rule, scope
		set.limits[limitKey{position, scope}] = l
		if set.compares {
			l.comparison, err = newComparison(l.Limit)
		}
	}
	s.uses = append(s.uses, use{limit: l})
	set.bytes += int64(unsafe.Sizeof(use{}))
	return &s.uses[len(s.uses)-1], err
}

func (set *subjects) findTrack(s *subject, position int, value []byte) *track {
	if value == nil {
		return &s.tracks[position]
	}
	key := perKey{s, position, string(value)}
	if set.perTracks[key] == nil {
		set.perTracks[key] = new(track)
		set.bytes += set.perTrackSize(key)
	}
	return set.perTracks[key]
}

func (set *subjects) perTrackSize(key perKey) int64 {
	return mapEntrySize + int64(len(key.value)) + set.trackSize()
}

// sweep frees the logs and per values that hold nothing any more, and returns the bytes of the other logs.
func (set *subjects) sweep(now algorithms.Micros) (bytes int64) {
	for _, s := range set.all {
		for i := range s.tracks {
			bytes += s.tracks[i].sweep(now)
		}
	}
	for key, t := range set.perTracks {
		bytes += t.sweep(now)
		if t.isEmpty(now) {
			delete(set.perTracks, key)
			set.bytes -= set.perTrackSize(key)
		}
	}
	return bytes
}
