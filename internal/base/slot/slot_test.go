package slot

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlotsAreRedisClusters(t *testing.T) {
	for key, want := range map[string]int{"123456789": 0x31c3, "foo": 12182, "a{foo}{bar}": 12182, "": 0, "foo{}{bar}": 8363, "foo{{bar}}zap": 4015} {
		assert.Equal(t, want, Of([]byte(key)), key)
	}
}

func TestEachSlotHasATag(t *testing.T) {
	for slot := range Count {
		require.Regexp(t, `^\w{3}$`, string(Tag(slot)))
		require.Equal(t, slot, Of(Tag(slot)))
	}
}
