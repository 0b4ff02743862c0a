package memory

import (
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
