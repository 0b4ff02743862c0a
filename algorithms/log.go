package algorithms

// logEntries is a queue of (time, amount) in time order: a packedLog, or a logTree. An
// entry's index holds until the next dropBefore.
type logEntries interface {
	// end returns the index after the newest entry's.
	end() int
	at(i int) (t Micros, amount int64)
	// firstAfter returns the index of the oldest entry later than t.
	firstAfter(t Micros) int
	// sumFrom adds up the amounts from an index on.
	sumFrom(start int) int64
	// timeOfLastAbove returns the time of the entry that must go, with all before it, to
	// leave count or less. The total must be above count.
	timeOfLastAbove(count int64) Micros
	// record adds an amount at a time no earlier than the newest entry's, and returns
	// the object that then holds the log.
	record(t Micros, amount int64, j *Journal) Object
	// takeFrom removes up to n from an index on, oldest first, and returns how much it found.
	takeFrom(start int, n int64, j *Journal) int64
	// dropBefore forgets the entries before an index.
	dropBefore(i int, j *Journal)
}

// logIn returns nil for the object of a new key.
func logIn(object Object) logEntries {
	switch log := object.(type) {
	case *Packed:
		return (*packedLog)(log)
	case *logTree:
		return log
	}
	return nil
}

// slidingLog is the exact sliding window: what was admitted in (now - length, now].
// Older entries stay until the next change, because a denied call changes nothing.
type slidingLog struct {
	state  *State
	count  int64
	length Micros
	now    Micros
}

func openLog(s *State, rule *Rule, now Micros) slidingLog {
	l := slidingLog{state: s, length: rule.Window, now: now}
	if entries := logIn(s.Object); entries != nil {
		l.count = entries.sumFrom(entries.firstAfter(now - l.length))
	}
	return l
}

func (l slidingLog) until(count int64) Micros {
	if l.count <= count {
		return 0
	}
	return logIn(l.state.Object).timeOfLastAbove(count) + l.length - l.now
}

func (l slidingLog) spend(s *State, n int64, j *Journal) (slidingLog, int64) {
	entries := logIn(s.Object)
	if entries == nil {
		entries = &packedLog{Algorithm: Log}
	}
	n = min(n, maxSpent-l.count)
	entries.dropBefore(entries.firstAfter(l.now-l.length), j)
	s.Object = entries.record(l.now, n, j)
	l.count += n
	return l, l.count
}

func (l slidingLog) refund(s *State, n int64, age Micros, j *Journal) (slidingLog, int64, bool) {
	if l.count == 0 || age >= l.length {
		return l, l.count, false
	}
	entries := logIn(s.Object)
	since, taken := l.now-age, int64(0)
	if age == 0 { // which is what a caller gives who does not know
		since = entries.timeOfLastAbove(min(n, l.count) - 1)
		taken = entries.takeFrom(entries.firstAfter(since), n, j)
	}
	taken += entries.takeFrom(entries.firstAfter(since-1), n-taken, j)
	if taken == 0 {
		return l, l.count, false
	}
	entries.dropBefore(entries.firstAfter(l.now-l.length), j)
	l.count -= taken
	return l, l.count, true
}
