package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/testing/property"
)

func TestTheFirstPatternThatMatchesWins(t *testing.T) {
	text := func(letters string) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.RuneFrom([]rune(letters)), 1, 4, -1)
	}
	property.Check(t, func(t *rapid.T) {
		written := rapid.SliceOfN(text(`aabb**?[]\`), 1, 12).Draw(t, "patterns")
		var list patterns[int]
		for i, pattern := range written {
			require.NoError(t, list.add(pattern, i))
		}
		for _, subject := range rapid.SliceOfN(text(`aabb*]\`), 20, 20).Draw(t, "subjects") {
			want := slices.IndexFunc(written, func(pattern string) bool { return glob.Match([]byte(pattern), []byte(subject)) })
			got, ok := list.match([]byte(subject), false)
			require.Equal(t, want >= 0, ok, subject)
			require.Equal(t, max(want, 0), got, subject)
		}
	})
}

func TestMatchingAPatternAllocatesNothing(t *testing.T) {
	var list patterns[int]
	long := strings.Repeat("team", 20)
	require.NoError(t, list.add(long+":*", 0))
	subject := []byte(long + ":7")
	assert.Zero(t, testing.AllocsPerRun(10, func() { list.match(subject, false) }))
}
