package shards

// A cut divides all transactions into those before it and those after, with no lock on
// the whole store. It begins by counting itself, and then visits each stripe in turn.
//
// A transaction reads that count once it has its locks. If the cut has yet to reach one of
// its stripes, it first seals that: it encodes what had changed there, and leaves it for
// the cut. So nothing that it does can get into the cut, in any stripe.

// Changes is the keys that changed between two cuts, as they were at the second.
type Changes struct {
	// Number counts the cuts, from 1.
	Number uint64
	// Records, applied after those of all earlier cuts, rebuild the store.
	Records []byte
	// IsIncomplete says that some were forgotten: see LostChanges.
	IsIncomplete bool

	starts [Stripes + 1]int // of each stripe's records
}

// Of returns the records of the stripes from first up to end.
func (c *Changes) Of(first, end int) []byte { return c.Records[c.starts[first]:c.starts[end]] }

// Clears reports whether a stripe was among those cleared, in any database.
func (c *Changes) Clears(stripe int) bool {
	own := c.Of(stripe, stripe+1)
	return c.starts[0] > 0 || len(own) > 0 && op(own[0]>>4) == opClearStripe
}

// NextCut returns the number of a cut by which all transactions that have ended will
// have been taken.
func (s *Store) NextCut() uint64 { return s.changes.cuts.Load() + 1 }

// Cut takes all that has changed since the last cut, and reuses the memory of c for it. It
// has the whole of each transaction or none, and any that it has, it has those before too.
func (s *Store) Cut(c *Changes) {
	s.whole.Lock()
	defer s.whole.Unlock()
	s.beginCut(c)
	for i := range Stripes {
		s.cutStripe(c, i)
	}
	c.IsIncomplete = s.LostChanges()
}

func (s *Store) beginCut(c *Changes) {
	s.applying.Lock()
	defer s.applying.Unlock()
	c.Number, c.Records = s.changes.cuts.Add(1), s.takeClears(c.Records[:0])
	c.starts[0] = len(c.Records)
}

func (s *Store) cutStripe(c *Changes, i int) {
	stripe := &s.stripes[i]
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	if stripe.cuts == uint32(c.Number) {
		c.Records, stripe.sealed = append(c.Records, stripe.sealed...), emptied(stripe.sealed)
	} else {
		c.Records, stripe.cuts = s.collect(stripe, c.Records), uint32(c.Number)
	}
	c.starts[i+1] = len(c.Records)
}

// sealUpTo comes between locking a stripe and any use of it.
func (s *Store) sealUpTo(cuts uint32, stripe *stripe) {
	if stripe.cuts != cuts {
		stripe.sealed, stripe.cuts = s.collect(stripe, stripe.sealed), cuts
	}
}

// trySeal seals a set's stripes, unless that would be slow.
func (s *Store) trySeal(set *LockSet) bool {
	cuts := uint32(s.changes.cuts.Load())
	for _, i := range set.stripes {
		stripe := &s.stripes[i]
		if stripe.cuts != cuts && stripe.isSlowToSeal {
			return false
		}
		s.sealUpTo(cuts, stripe)
	}
	return true
}
