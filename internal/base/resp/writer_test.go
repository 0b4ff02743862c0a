package resp

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInts(t *testing.T) {
	edges := []int64{0, math.MaxInt64, math.MinInt64 + 1}
	for n := int64(1); n < 1e18; n *= 10 {
		edges = append(edges, n)
	}
	for n := range int64(10_000) { // each value of each half of eight digits
		edges = append(edges, n, 10_001*n)
	}
	for _, n := range edges {
		var w Writer
		w.Ints(n-1, n, -n)
		require.Equal(t, fmt.Sprintf("*3\r\n:%d\r\n:%d\r\n:%d\r\n", n-1, n, -n), string(w.Bytes()))
	}
}
