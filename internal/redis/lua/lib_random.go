package lua

import (
	"math"
	"math/rand/v2"
)

// generator is POSIX's lrand48 once it has been seeded, as Redis's is.
type generator struct {
	state    uint64
	isSeeded bool
}

func (g *generator) fraction() float64 {
	if !g.isSeeded {
		return rand.Float64()
	}
	g.state = (g.state*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return float64(g.state>>17%math.MaxInt32) / math.MaxInt32
}

func mathRandomSeed(c Call) int {
	c.random = generator{uint64(uint32(Truncate(c.number(1))))<<16 | 0x330E, true}
	return 0
}

func mathRandom(c Call) int {
	fraction, low := c.random.fraction(), 1.0
	switch c.Count {
	case 0:
		return c.returnNumber(fraction)
	case 1:
	case 2:
		low = math.Trunc(c.number(1))
	default:
		c.raise("wrong number of arguments")
	}
	high := math.Trunc(c.number(c.Count))
	if low > high {
		c.badArgument(c.Count, "interval is empty")
	}
	return c.returnNumber(low + math.Floor(fraction*(high-low+1)))
}
