package keycopy

import "slices"

// The bounds on a report.
const maxReasons, maxExamples = 20, 3

// Report is what a copy has done, or a dry run would.
type Report struct {
	Keys, Libraries Tally
	// Evicted counts the keys that the destination dropped meanwhile, for want of room.
	Evicted int64
	// OtherDatabases of the source hold keys too.
	OtherDatabases []int
	// UnlistedLibraries is why the source would not say whether it has any.
	UnlistedLibraries error
	// UnsavedHistory is why the next copy will not know what this one wrote.
	UnsavedHistory error
}

// Tally is what became of the keys, or of the libraries.
type Tally struct {
	// Copied counts them by their type.
	Copied map[string]int64
	// Same counts those that the destination had already, and Gone those that expired or were deleted on the way.
	Same, Gone int64
	// Kept is those for which the destination has something else, that is not the copy's to replace.
	Kept Sample
	// Deleted is those that an earlier copy wrote, and that the destination has lost before their time.
	Deleted Sample
	// Unconfirmed counts those that were being published when the copy stopped.
	Unconfirmed int64
	Failures    []Failure

	total int64
}

// Sample is a count, and the first few names.
type Sample struct {
	Count    int64
	Examples []string
}

// Failure is those that were not copied for one reason.
type Failure struct {
	Reason string
	Sample
}

func (s *Sample) add(name string) {
	s.Count++
	if len(s.Examples) < maxExamples {
		s.Examples = append(s.Examples, name)
	}
}

func (t *Tally) add(name, kind string, outcome state, reason string) {
	t.total++
	switch outcome {
	case copied:
		t.Copied[kind]++
	case same:
		t.Same++
	case kept:
		t.Kept.add(name)
	case deleted:
		t.Deleted.add(name)
	case unconfirmed:
		t.Unconfirmed++
	case gone:
		t.Gone++
	case failed:
		t.failureFor(reason).add(name)
	}
}

func (t *Tally) failureFor(reason string) *Failure {
	i := slices.IndexFunc(t.Failures, func(f Failure) bool { return f.Reason == reason })
	switch {
	case i >= 0:
		return &t.Failures[i]
	case len(t.Failures) < maxReasons:
		t.Failures = append(t.Failures, Failure{Reason: reason})
	case len(t.Failures) == maxReasons:
		t.Failures = append(t.Failures, Failure{Reason: "other reasons"})
	}
	return &t.Failures[len(t.Failures)-1]
}
