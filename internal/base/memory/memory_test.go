package memory

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "512": 512, "9b": 9, "1k": 1000, "1kb": 1024, "256MB": 256 << 20, "2m": 2e6, "1.5 GiB": 3 << 29, "64Mi": 64 << 20} {
		got, err := ParseSize(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "mb", "1,5gb", "1e9", "50%", "99999999999tb"} {
		_, err := ParseSize(text)
		assert.Error(t, err, text)
	}
}

func TestNextBound(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct{ limit, bound, used, want int64 }{
		"a larger limit":              {2048, 512, 500, 1024},
		"a smaller one":               {1024, 1024, 100, 512},
		"keys past its half":          {1024, 1024, 560, 700},
		"which may not grow for ever": {1024, 700, 690, 700},
		"keys that cannot fit":        {1024, 1024, 1000, 732},
		"next to nothing":             {1, 512, 100, 1},
	} {
		assert.Equal(t, c.want*mb, NextBound(c.limit*mb, c.bound*mb, c.used*mb), name)
	}
}

func TestTheRuntimesLimit(t *testing.T) {
	const mb = 1 << 20
	assert.EqualValues(t, math.MaxInt64, runtimeLimit(0, 0, mb))
	assert.EqualValues(t, 520*mb, runtimeLimit(400*mb, 1000*mb, mb))
	assert.EqualValues(t, 450*mb, runtimeLimit(400*mb, 500*mb, mb))
	assert.EqualValues(t, 450*mb, runtimeLimit(0, 500*mb, mb))
	assert.EqualValues(t, 540*mb, runtimeLimit(400*mb, 500*mb, 480*mb), "it gives way to what is needed")
}
