package usertext

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuoteLeavesNothingForATerminalToActOn(t *testing.T) {
	assert.Equal(t, `'é "a"\r\n\x1b[0m\xff\u202e'`, Quote([]byte("é \"a\"\r\n\x1b[0m\xff\u202e")))
	assert.Equal(t, "'"+strings.Repeat("x", maxQuoted)+"...'", Quote(bytes.Repeat([]byte("x"), 5000)))
}
