package shards

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/rlserver/rlserver/algorithms"
)

// holdings estimates what each filler has added to a crowded store, and still has there. No record says
// whose it is, so an estimate fades at the pace at which its records expire.
type holdings struct {
	mu    sync.Mutex
	faded algorithms.Micros
	// All are nil until there is something to count.
	users    map[string]*holding
	policies map[userAndPolicy]*policyHolding
	// subjects is a count-min sketch, since there is no end to those.
	subjects *[2][1024]holding
}

type userAndPolicy struct{ user, policy string }

// holding is bytes by how long they live: about a second, then four times as long for each next one.
type holding [13]float64

type policyHolding struct {
	holding
	FillerReport
	gaveWay algorithms.Micros
}

// FillerReport is what one user's calls under one policy have done to a crowded store.
type FillerReport struct {
	User, Policy string
	// Bytes is about how much they hold of what is past half of the store.
	Bytes int64
	// Refusals counts the calls that got no room, and Juniors the keys that a full store made the first to go.
	Refusals, Juniors int64
	// IsGivingWay says that either has risen in the last minute.
	IsGivingWay bool
	// Subject is the start of the one that was refused last, if that was for a share of its own.
	Subject string
}

func (h *holding) bytes() (sum float64) {
	for _, bytes := range h {
		sum += bytes
	}
	return sum
}

func (h *holding) scale(by *holding) {
	for i := range h {
		h[i] *= by[i]
	}
}

// of returns a filler's holdings as they are now, with the lock held.
func (h *holdings) of(f *Filler, now algorithms.Micros) (subject [2]*holding, policy *policyHolding, user *holding) {
	if h.subjects == nil {
		h.users, h.policies, h.subjects = map[string]*holding{}, map[userAndPolicy]*policyHolding{}, new([2][1024]holding)
	}
	h.fade(now)
	policy, user = h.policies[userAndPolicy{f.User, f.Policy}], h.users[f.User]
	if policy == nil {
		policy = &policyHolding{FillerReport: FillerReport{User: f.User, Policy: f.Policy}}
		h.policies[userAndPolicy{f.User, f.Policy}] = policy
	}
	if user == nil {
		user = new(holding)
		h.users[f.User] = user
	}
	hash := hashKey(f.Subject) + maphash.Comparable(tableSeed, userAndPolicy{f.User, f.Policy})
	return [2]*holding{&h.subjects[0][hash%1024], &h.subjects[1][hash>>32%1024]}, policy, user
}

func (h *holdings) fade(now algorithms.Micros) {
	if now-h.faded < algorithms.Second {
		return
	}
	var left holding
	for i := range left {
		left[i] = math.Exp(-float64(now-h.faded) / float64(algorithms.Second<<(2*i)))
	}
	h.faded = now
	for _, user := range h.users {
		user.scale(&left)
	}
	for _, policy := range h.policies {
		policy.scale(&left)
	}
	for i := range h.subjects[0] {
		h.subjects[0][i].scale(&left)
		h.subjects[1][i].scale(&left)
	}
}

func (h *holdings) add(f *Filler, bytes int, life, now algorithms.Micros) {
	h.mu.Lock()
	defer h.mu.Unlock()
	subject, policy, user := h.of(f, now)
	byLife := min(bits.Len64(uint64(life/algorithms.Second))/2, len(user)-1)
	for _, each := range [...]*holding{subject[0], subject[1], &policy.holding, user} {
		each[byLife] += float64(bytes)
	}
}

// claim is bytes that a filler would add, with the room that would then be free. Nobody would hold over the most.
type claim struct {
	shares
	bytes, free, most int64
}

// judge returns who would be past their share, if anyone would.
func (h *holdings) judge(f *Filler, c claim, now algorithms.Micros) Shortage {
	h.mu.Lock()
	defer h.mu.Unlock()
	subject, policy, user := h.of(f, now)
	isOver := func(held, share float64) bool {
		return min(held+float64(c.bytes), float64(c.most)) > share*float64(c.free)
	}
	switch {
	case isOver(min(subject[0].bytes(), subject[1].bytes()), c.subject):
		return OfSubject
	case isOver(policy.bytes(), c.policy):
		return OfPolicy
	case isOver(user.bytes(), c.user):
		return OfUser
	}
	return 0
}

func (h *holdings) noteGivingWay(f *Filler, why Shortage, isRefused bool, now algorithms.Micros) {
	const shownSize = 128
	h.mu.Lock()
	defer h.mu.Unlock()
	_, policy, _ := h.of(f, now)
	policy.gaveWay = now
	if !isRefused {
		policy.Juniors++
		return
	}
	policy.Refusals++
	shown := f.Subject[:min(len(f.Subject), shownSize)]
	if why != OfSubject {
		policy.Subject = ""
	} else if policy.Subject != string(shown) {
		policy.Subject = string(shown)
	}
}

// Fillers returns those who have added to the store since it became crowded, with the largest first.
func (s *Store) Fillers(now algorithms.Micros) (reports []FillerReport) {
	o, h := s.occupancyAt(now), &s.holdings
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subjects == nil {
		return nil
	}
	h.fade(now)
	for _, policy := range h.policies {
		report := policy.FillerReport
		report.Bytes = max(0, min(int64(policy.bytes()), s.crowding(&o)))
		report.IsGivingWay = policy.gaveWay != 0 && now-policy.gaveWay < algorithms.Minute
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b FillerReport) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return reports
}

// Holding is what one user's calls under one policy held at some time, in a form that can be saved.
type Holding struct {
	User, Policy string
	Time         algorithms.Micros
	BytesByLife  holding
}

// Holdings returns what a restart must not forget, or a flood would get a new share at each.
func (s *Store) Holdings() (all []Holding) {
	h := &s.holdings
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, policy := range h.policies {
		all = append(all, Holding{policy.User, policy.Policy, h.faded, policy.holding})
	}
	return all
}

// LoadHoldings takes those of an earlier run, before any call.
func (s *Store) LoadHoldings(all []Holding, now algorithms.Micros) {
	h := &s.holdings
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, saved := range all {
		_, policy, user := h.of(&Filler{User: saved.User, Policy: saved.Policy}, min(saved.Time, now))
		policy.holding = saved.BytesByLife
		for i, bytes := range saved.BytesByLife {
			user[i] += bytes
		}
	}
}

// forget is for a store that is no longer crowded.
func (h *holdings) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.users, h.policies, h.subjects = nil, nil, nil
}
