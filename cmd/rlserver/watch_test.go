package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestAWatchedPasswordChangesWithoutASignal(t *testing.T) {
	password := tempFile(t, "old")
	p := launch(t, rlserver(t, nil, "--port", "0", "--requirepass-file", password, "--watch-secrets"))
	addr := p.addr()
	require.NoError(t, os.WriteFile(password, []byte("new"), 0o600))
	p.logged("reloaded the files")
	assert.Equal(t, "OK", resptest.Dial(t, addr).Do("AUTH new"))
}
