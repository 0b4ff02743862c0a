package top

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type counter struct {
	Sketch
	sampler Sampler
	added   int
}

func (c *counter) count(name string) {
	if weight := c.Draw(&c.sampler); weight > 0 {
		c.Add(Scope{}, []byte(name), weight, Call{})
		c.added++
	}
}

func TestItAgreesWithExactCountsOnSkewedTraffic(t *testing.T) {
	const seconds, perSecond = 90, 20_000
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 1, 1e6)
	var c counter
	exact := map[string]int64{}
	for i := range seconds * perSecond {
		name := fmt.Sprint("once", i) // a third of it is a flood
		if i%3 != 0 {
			name = fmt.Sprint("user", zipf.Uint64())
			exact[name]++
		}
		c.count(name)
		if i%perSecond == perSecond-1 {
			c.Tick()
		}
	}
	estimates := map[string]int64{}
	for _, e := range Heaviest(c.Entries(), 30) {
		estimates[string(e.Name)] = e.Count
	}
	byWeight := slices.SortedFunc(maps.Keys(exact), func(a, b string) int { return int(exact[b] - exact[a]) })
	for _, name := range byWeight[:20] {
		assert.InEpsilon(t, exact[name], estimates[name], 0.2, name)
		assert.LessOrEqual(t, estimates[name], exact[name], name)
	}
}

func TestNoCountIsAboveTheTruthAmongManyThatAreAlike(t *testing.T) {
	for _, names := range []int{100, 1000, 10_000} {
		c := counter{sampler: Sampler(names)}
		for i := range 30 * names {
			c.count(fmt.Sprint(i % names))
		}
		assert.LessOrEqual(t, Heaviest(c.Entries(), 1)[0].Count, int64(30), names)
	}
}

func TestItsWorkHardlyGrowsWithTheTraffic(t *testing.T) {
	const decisions = 2_000_000
	var c counter
	for range decisions {
		c.count("k")
	}
	assert.Less(t, c.added, samplesPerHalving*int(math.Log2(decisions/samplesPerHalving)+2))
	assert.InEpsilon(t, decisions, Heaviest(c.Entries(), 1)[0].Count, 0.15)
}

func TestLightTrafficIsExactUntilItIsForgotten(t *testing.T) {
	var c counter
	long := strings.Repeat("x", MaxNameSize)
	for _, name := range []string{"a", "b", "a", long + "1", long + "2", "a", "b"} {
		c.count(name)
		for range 20 {
			c.Tick()
		}
	}
	cut := Entry{Name: []byte(long), IsCut: true, Count: 1}
	require.Equal(t, []Entry{{Name: []byte("a"), Count: 3}, {Name: []byte("b"), Count: 2}, cut, cut}, Heaviest(c.Entries(), 10))
	for range 60 * Minutes {
		c.Tick()
	}
	assert.Empty(t, c.Entries())
}
