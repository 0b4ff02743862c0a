package resp

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIntsAtEachChangeOfLength(t *testing.T) {
	edges := []int64{0, math.MaxInt64, math.MinInt64 + 1}
	for n := range 63 {
		edges = append(edges, 1<<n, int64(powersOfTen[n%19]))
	}
	for _, n := range edges {
		var w Writer
		w.Ints(n-1, n, -n)
		require.Equal(t, fmt.Sprintf("*3\r\n:%d\r\n:%d\r\n:%d\r\n", n-1, n, -n), string(w.Bytes()))
	}
}
