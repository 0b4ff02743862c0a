package grammar

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

func TestTheCacheGivesWhatParsingDoesAndNeverChangesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Runs of one digit have the same fingerprint at several lengths.
	word := func() []byte {
		return fmt.Appendf(nil, "%d%s", 1+random.IntN(3), "1111111111111"[:random.IntN(14)]+[]string{"", "2", "x"}[random.IntN(9)/4])
	}
	for range 300 {
		given := map[*algorithms.Rule]algorithms.Rule{}
		for range 200 {
			algorithm, a, b := algorithms.Token+algorithms.Algorithm(random.IntN(5)), word(), word()
			want, wantErr := parseRule(algorithm, a, b)
			got, err := ruleOf(notation(algorithm), [][]byte{a, b})
			require.Equal(t, wantErr, err)
			if err == nil {
				require.Equal(t, want, *got, "%s %s %s", algorithm, a, b)
				given[got] = want
			}
		}
		for got, want := range given {
			require.Equal(t, want, *got)
		}
	}
}
