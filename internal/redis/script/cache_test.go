package script

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/testing/property"
)

func TestAScriptIsFoundByItsSHAInEitherCase(t *testing.T) {
	var c cache
	source := []byte("return 1")
	s, err := c.Compile(source)
	require.NoError(t, err)
	clear(source)

	assert.Equal(t, "return 1", string(s.Source()))
	assert.Equal(t, "e0e1f9fabfc9d4800c877a703b823ac0578ff8db", string(s.SHA()))
	assert.Same(t, s, c.Find(bytes.ToUpper(s.SHA())))
	assert.Nil(t, c.Find(s.SHA()[1:]))

	assert.Error(t, c.Restore([]byte("return +")))
	assert.Equal(t, 1, c.Len())
}

// A follower is the change log or a replica, which asks only for what is new.
func TestAFollowerLearnsExactlyTheLoadedScripts(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var (
			c                cache
			loaded, followed []string
			mark             uint64
		)
		sizes := map[string]int{}
		keep := func(t *rapid.T, add func([]byte) (*Script, error)) string {
			source := fmt.Sprint("return ", rapid.IntRange(0, 5).Draw(t, "script"))
			s, err := add([]byte(source))
			require.NoError(t, err)
			sizes[source] = s.size
			return source
		}
		t.Repeat(map[string]func(*rapid.T){
			"eval": func(t *rapid.T) { keep(t, c.Compile) },
			"load": func(t *rapid.T) {
				if source := keep(t, c.Load); !slices.Contains(loaded, source) {
					loaded = append(loaded, source)
				}
			},
			"flush": func(*rapid.T) {
				c.Flush()
				loaded = nil
				clear(sizes)
			},
			"follow": func(t *rapid.T) {
				sources, flushed, present := c.LoadedSince(mark)
				mark = present
				if flushed {
					followed = nil
				}
				for _, source := range sources {
					followed = append(followed, string(source))
				}
				require.Equal(t, loaded, followed)
			},
			"": func(t *rapid.T) {
				total := 0
				for _, size := range sizes {
					total += size
				}
				require.Equal(t, len(sizes), c.Len())
				require.EqualValues(t, total, c.Bytes())
			},
		})
	})
}

func largeSource(i int) []byte {
	return fmt.Appendf(nil, "return %d --%s", i, strings.Repeat("x", 130_000))
}

func TestScriptsFromEvalGoOldestFirstUnlessLoadedSince(t *testing.T) {
	var c cache
	var scripts []*Script
	for i := range 40 {
		s, err := c.Compile(largeSource(i))
		require.NoError(t, err)
		scripts = append(scripts, s)
		if i == 5 {
			require.NoError(t, c.Restore(largeSource(2)))
		}
	}
	fit := maxEvictableSize / scripts[39].size
	for i, s := range scripts {
		assert.Equal(t, i == 2 || i >= len(scripts)-fit, c.Find(s.SHA()) != nil, i)
	}
}

func TestAFullCacheRefusesOnlyNewLoads(t *testing.T) {
	var c cache
	evaluated, err := c.Compile([]byte("return 1"))
	require.NoError(t, err)
	require.True(t, c.add(&Script{size: maxCacheSize - evaluated.size})) // in place of 64 MiB of loaded ones

	_, err = c.Load([]byte("return 2"))
	require.NoError(t, err)
	assert.Nil(t, c.Find(evaluated.SHA()), "it did not make way")

	_, err = c.Load([]byte("return 3"))
	assert.ErrorIs(t, err, errCacheFull)
	assert.NoError(t, c.Restore([]byte("return 3")))
	_, err = c.Load([]byte("return 2"))
	assert.NoError(t, err)
	assert.EqualValues(t, maxCacheSize, c.Bytes())
}
