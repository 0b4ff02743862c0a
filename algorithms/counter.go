package algorithms

// counter is the sliding window counter: this window's count, plus the share of
// the previous window's that a sliding window would still overlap. It is an
// estimate, as it takes the previous window's calls to be evenly spread.
type counter struct {
	current, previous int64
	length            Micros
	left              Micros // of this window, from 1 to length
}

func openCounter(s *State, rule *Rule, now Micros) counter {
	start := now - now%rule.Window
	c := counter{length: rule.Window, left: start + rule.Window - now}
	switch {
	case s.Time >= start:
		c.current, c.previous = int64(s.Words[0]), int64(s.Words[1])
	case s.Time >= start-rule.Window:
		c.previous = int64(s.Words[0])
	}
	return c
}

func (c counter) used() int64 {
	if c.previous == 0 {
		return c.current
	}
	return c.current + int64(product(uint64(c.previous), uint64(c.left)).over(uint64(c.length)).lo)
}

func (c counter) until(count int64) Micros {
	switch {
	case c.current > count: // this window's count must itself fade, in the next
		return c.left + c.length - c.overlap(c.current, count)
	case c.current+c.previous > count:
		return max(0, c.left-c.overlap(c.previous, count-c.current))
	}
	return 0
}

// overlap returns the most of a past window that can still be overlapped for
// its total to weigh share or less. The total must be above the share.
func (c counter) overlap(total, share int64) Micros {
	return Micros(product(uint64(share+1), uint64(c.length)).minus(wide(1)).over(uint64(total)).lo)
}

func (c counter) spend(s *State, n int64, _ *Journal) (counter, int64) {
	c.current = min(c.current+n, maxSpent)
	c.save(s)
	return c, c.used()
}

func (c counter) refund(s *State, n int64, age Micros, _ *Journal) (counter, int64, bool) {
	before := c
	switch elapsed := c.length - c.left; {
	case age <= elapsed:
		c.current = max(0, c.current-n)
	case age <= elapsed+c.length:
		c.previous = max(0, c.previous-n)
	}
	if c != before {
		c.save(s)
	}
	return c, c.used(), c != before
}

func (c counter) save(s *State) { s.Words[0], s.Words[1] = uint64(c.current), uint64(c.previous) }
