// Package top estimates which keys and subjects are the heaviest, in fixed memory.
//
// A quiet server counts every decision. A busy one counts a sample, each with the
// weight of those that it stands for, so the cost hardly grows with the traffic.
package top

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	// Minutes is how many are remembered, with the one under way.
	Minutes = 5
	// MaxNameSize is how much of a name is kept.
	MaxNameSize = 256
	// samplesPerHalving is how many are counted in a second before the share that
	// is counted halves, and halves again.
	samplesPerHalving = 2048

	// marginInDeviations leaves a sampled count a chance of at most 1 in 30,000 to be too high.
	marginInDeviations = 4

	sets, ways = 128, 8
)

// Scope is what a name is the name of: a key in a database, or a policy's subject.
type Scope struct {
	Policy      string
	DB          int
	IsAnonymous bool
	// Prefix is the longest of the users' that a fingerprint's secret has.
	Prefix string `json:",omitempty"`
}

// Call is the latest that was counted for a name, of those that ask to spend. The zero value is none.
type Call struct {
	Time algorithms.Micros
	Cost algorithms.Amount
	// Rule, Mode and MaxWait are a key's.
	Rule    algorithms.Rule
	Mode    algorithms.Mode
	MaxWait algorithms.Micros
	// Plan and Units are a subject's.
	Plan  string
	Units []Unit
}

// Unit is how much of something a call needs.
type Unit struct {
	Name   string
	Amount algorithms.Amount
}

// Entry is a name, and how many decisions it had.
type Entry struct {
	Scope
	Name []byte
	// IsCut says that the name is longer.
	IsCut bool
	// Count is an estimate until Heaviest has made it a lower bound.
	Count int64

	// The rest is one sketch's own. The hash tells apart names that are cut.
	hash     uint64
	samples  int64
	variance float64
}

// Sketch counts one outcome. It is safe for concurrent use, and the zero value is ready.
type Sketch struct {
	// mask has a bit for each halving.
	mask atomic.Uint32

	mu               sync.Mutex
	minutes          [Minutes]*[sets][ways]cell
	seconds, samples int
}

// cell counts as Space-Saving does, within one set. A newcomer takes over the lowest
// rank there, so a name that is heavy enough cannot be kept out. Its own count begins
// at 0, so that a flood of names that come once does not look heavy.
type cell struct {
	Entry
	rank int64
	call Call
}

var seed = maphash.MakeSeed()

// Sampler is a caller's source of chance. The zero value is not random.
type Sampler uint64

// NewSampler returns one that is.
func NewSampler() Sampler { return Sampler(rand.Uint64()) }

// Draw returns the weight that a decision should be added with: mostly 0, for not at all.
func (s *Sketch) Draw(sampler *Sampler) int64 {
	*sampler = *sampler*6364136223846793005 + 1442695040888963407
	if mask := s.mask.Load(); uint32(*sampler>>32)&mask == 0 {
		return int64(mask) + 1
	}
	return 0
}

func hashOf(scope Scope, name []byte) uint64 {
	scope.Prefix = "" // which follows from the name
	return maphash.Bytes(seed, name) ^ maphash.Comparable(seed, scope)
}

// Add counts a decision, and keeps its call unless that is zero.
func (s *Sketch) Add(scope Scope, name []byte, weight int64, call Call) {
	hash := hashOf(scope, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples++
	if s.samples%samplesPerHalving == 0 {
		s.mask.Store(s.mask.Load()<<1 | 1)
	}
	if s.minutes[0] == nil {
		s.minutes[0] = new([sets][ways]cell)
	}
	set := &s.minutes[0][hash%sets]
	c := &set[0]
	for i := range set {
		if set[i].hash == hash {
			c = &set[i]
			break
		} else if set[i].rank < c.rank {
			c = &set[i]
		}
	}
	if c.hash != hash {
		c.Entry = Entry{Scope: scope, Name: append(c.Name[:0], name[:min(len(name), MaxNameSize)]...), IsCut: len(name) > MaxNameSize, hash: hash}
		c.call = Call{}
	}
	c.add(&Entry{Count: weight, samples: 1, variance: float64(weight * (weight - 1))})
	c.rank += weight
	if call.Time != 0 {
		c.call = call
	}
}

func (e *Entry) add(other *Entry) {
	e.Count += other.Count
	e.samples += other.samples
	e.variance += other.variance
}

// LatestCall returns the zero Call for a name that the sketch does not have.
func (s *Sketch) LatestCall(scope Scope, name []byte) Call {
	hash := hashOf(scope, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, minute := range s.minutes {
		for i := 0; minute != nil && i < ways; i++ {
			if c := &minute[hash%sets][i]; c.hash == hash && c.call.Time != 0 {
				return c.call
			}
		}
	}
	return Call{}
}

// Tick must be called each second.
func (s *Sketch) Tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples = 0
	s.mask.Store(0)
	s.seconds++
	if s.seconds%60 == 0 {
		copy(s.minutes[1:], s.minutes[:])
		s.minutes[0] = nil
	}
}

// Entries returns all that the sketch has, unmerged.
func (s *Sketch) Entries() (entries []Entry) {
	for minute := range Minutes {
		s.mu.Lock()
		for i := 0; i < sets*ways && s.minutes[minute] != nil; i++ {
			if e := s.minutes[minute][i/ways][i%ways].Entry; e.Count > 0 {
				e.Name = bytes.Clone(e.Name)
				entries = append(entries, e)
			}
		}
		s.mu.Unlock()
	}
	return entries
}

// Heaviest adds up the entries of each name, and returns the first n, heaviest first. It takes the
// margin of the sampling off each count, or the top of a list would be the names that chance has overrated.
func Heaviest(entries []Entry, n int) []Entry {
	type identity struct {
		Scope
		name string
		hash uint64
	}
	var merged []Entry
	at := map[identity]int{}
	for _, e := range entries {
		id := identity{e.Scope, string(e.Name), e.hash}
		if i, ok := at[id]; ok {
			merged[i].add(&e)
		} else {
			at[id], merged = len(merged), append(merged, e)
		}
	}
	for i, e := range merged { // without what is the sketch's own, they merge with another's
		atLeast := max(e.samples, e.Count-int64(math.Ceil(marginInDeviations*math.Sqrt(e.variance))))
		merged[i] = Entry{Scope: e.Scope, Name: e.Name, IsCut: e.IsCut, Count: atLeast}
	}
	slices.SortFunc(merged, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), bytes.Compare(a.Name, b.Name), cmp.Compare(a.Policy, b.Policy))
	})
	return merged[:min(n, len(merged))]
}
