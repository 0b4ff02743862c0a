package algorithms

// slidingLog is the exact sliding window: what a ledger admitted in
// (now - length, now]. Older entries stay until the next change, because a
// denied call changes nothing.
type slidingLog struct {
	ledger *ledger // nil on a new key
	count  int64
	length Micros
	now    Micros
}

func openLog(s *State, rule *Rule, now Micros) slidingLog {
	l := slidingLog{length: rule.Window, now: now}
	l.ledger, _ = s.Object.(*ledger)
	if l.ledger != nil {
		l.count = l.ledger.sumFrom(l.first())
	}
	return l
}

// first returns the oldest entry inside the window.
func (l slidingLog) first() int { return l.ledger.firstAfter(l.now - l.length) }

func (l slidingLog) used() int64 { return l.count }

func (l slidingLog) until(count int64) Micros {
	if l.count <= count {
		return 0
	}
	return l.ledger.timeOfLastAbove(count) + l.length - l.now
}

func (l slidingLog) spend(n int64, j *Journal) slidingLog {
	if l.ledger == nil {
		l.ledger = new(ledger)
	}
	n = min(n, maxSpent-l.count)
	l.ledger.dropBefore(l.first(), j)
	l.ledger.record(l.now, n, j)
	l.count += n
	return l
}

func (l slidingLog) refund(n int64, age Micros, j *Journal) (slidingLog, bool) {
	if l.count == 0 || age >= l.length {
		return l, false
	}
	taken := l.ledger.takeFrom(l.ledger.firstAfter(l.now-age-1), n, j)
	if taken == 0 {
		return l, false
	}
	l.ledger.dropBefore(l.first(), j)
	l.count -= taken
	return l, true
}

func (l slidingLog) save(s *State) { s.Object = l.ledger }
