package compat

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/testing/property"
)

// churn adds and removes members, and returns those that it removed.
func churn(t *rapid.T, s *memberSet, j *algorithms.Journal) (removed []string) {
	first, count, adds := rapid.IntRange(0, 300).Draw(t, "first"), rapid.IntRange(0, 60).Draw(t, "count"), rapid.Bool().Draw(t, "adds")
	for i := range count {
		name := strconv.Itoa((first + 7*i) % 300)
		if adds {
			s.include([]byte(name), j)
		} else {
			s.remove([]byte(name), j)
			removed = append(removed, name)
		}
	}
	return removed
}

func TestAScanMeetsEveryMemberThatStaysAndAnUndoMovesNone(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		s, owed := new(memberSet), map[string]bool{}
		for i := range rapid.IntRange(0, 300).Draw(t, "size") {
			s.include([]byte(strconv.Itoa(i)), nil)
			owed[strconv.Itoa(i)] = true
		}
		for cursor := -1; cursor != 0; {
			var found []element[string]
			found, cursor = s.scan(uint64(max(0, cursor)), 40)
			for _, e := range found {
				delete(owed, e.name)
			}
			for _, name := range churn(t, s, nil) {
				delete(owed, name)
			}

			var j algorithms.Journal
			before := slices.Clone(s.elements)
			churn(t, s, &j)
			churn(t, s, &j)
			j.UndoTo(0)
			require.True(t, slices.Equal(before, s.elements))
			for i, e := range s.elements {
				require.Equal(t, i, find(&s.dictionary, e.name))
			}
		}
		require.Empty(t, owed)
	})
}

func TestASortedSetKeepsItsOrderAtEverySize(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		z, scores := new(sortedSet), map[string]float64{}
		for range 12 {
			var j algorithms.Journal
			before, first, adds := maps.Clone(scores), rapid.IntRange(0, 59).Draw(t, "first"), rapid.Bool().Draw(t, "adds")
			for i := range rapid.SampledFrom([]int{1, 5, 25, 55}).Draw(t, "count") {
				name := strconv.Itoa((first + i) % 60)
				if adds {
					scores[name] = float64(first * i % 11)
					z.set([]byte(name), scores[name], &j)
				} else {
					delete(scores, name)
					z.remove([]byte(name), &j)
				}
			}
			if rapid.Bool().Draw(t, "undoes") {
				j.UndoTo(0)
				scores = before
			}
			var want []member
			for name, score := range scores {
				want = append(want, member{score, name})
			}
			sort.Slice(want, func(a, b int) bool { return want[a].isBefore(want[b]) })
			require.Equal(t, want, slices.Collect(z.between(z.cutAt(0), cut{isEnd: true}, false)))
		}
	})
}
