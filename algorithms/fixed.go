package algorithms

// fixedWindow is a count that drops to zero when its window ends.
type fixedWindow struct {
	count      int64
	start, end Micros
	now        Micros
}

func openFixed(s *State, rule *Rule, now Micros, recent *Windows) fixedWindow {
	w := fixedWindow{count: int64(s.Words[0]), now: now}
	switch {
	case rule.Calendar.Period != 0:
		w.start, w.end = recent.at(rule.Calendar, now)
	case rule.FromFirst:
		// If the length has changed, the stored start may lie several windows
		// before the one that holds the last spend.
		w.start = s.Time - (s.Time-Micros(s.Words[1]))%rule.Window
		if w.count == 0 || now >= w.start+rule.Window {
			w.count, w.start = 0, now
		}
		w.end = w.start + rule.Window
	default:
		w.start = now - now%rule.Window
		w.end = w.start + rule.Window
	}
	if s.Time < w.start {
		w.count = 0
	}
	return w
}

func (w fixedWindow) until(count int64) Micros {
	if w.count <= count {
		return 0
	}
	return w.end - w.now
}

func (w fixedWindow) spend(s *State, n int64, _ *Journal) (fixedWindow, int64) {
	w.count = min(w.count+n, maxSpent)
	w.save(s)
	return w, w.count
}

func (w fixedWindow) refund(s *State, n int64, age Micros, _ *Journal) (fixedWindow, int64, bool) {
	if w.count == 0 || w.now-age < w.start {
		return w, w.count, false
	}
	w.count = max(0, w.count-n)
	w.save(s)
	return w, w.count, true
}

func (w fixedWindow) save(s *State) { s.Words[0], s.Words[1] = uint64(w.count), uint64(w.start) }
