package keycopy

import "slices"

// The bounds on a report.
const maxReasons, maxExamples = 20, 3

// Report is what a copy has done, or a dry run would.
type Report struct {
	// Copied counts keys by their type.
	Copied map[string]int64
	// Gone counts those that expired or were deleted on the way.
	Gone     int64
	Failures []Failure
	// Evicted counts the keys that the destination dropped meanwhile, for want of room.
	Evicted int64
	// OtherDatabases of the source hold keys too.
	OtherDatabases []int
	// MayLoseFieldExpiries says that hashes were copied from a source where some have fields that expire.
	MayLoseFieldExpiries bool

	keys int64
}

// Failure is the keys that were not copied for one reason.
type Failure struct {
	Reason   string
	Keys     int64
	Examples []string
}

func (r *Report) add(k *key) {
	r.keys++
	switch k.state {
	case copied:
		r.Copied[k.kind]++
	case gone:
		r.Gone++
	case failed:
		f := r.failureFor(k.reason)
		f.Keys++
		if len(f.Examples) < maxExamples {
			f.Examples = append(f.Examples, k.name)
		}
	}
}

func (r *Report) failureFor(reason string) *Failure {
	i := slices.IndexFunc(r.Failures, func(f Failure) bool { return f.Reason == reason })
	switch {
	case i >= 0:
		return &r.Failures[i]
	case len(r.Failures) < maxReasons:
		r.Failures = append(r.Failures, Failure{Reason: reason})
	case len(r.Failures) == maxReasons:
		r.Failures = append(r.Failures, Failure{Reason: "other reasons"})
	}
	return &r.Failures[len(r.Failures)-1]
}
