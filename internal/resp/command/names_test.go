package command

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANameIsFoundInAnyCaseAndNoOtherSpelling(t *testing.T) {
	table := newCommandTable()
	byName := map[string]*command{}
	for _, cmd := range table.byIndex {
		byName[cmd.name] = cmd
	}
	require.Nil(t, table.byName.find(nil))
	for _, cmd := range table.byIndex {
		require.Same(t, cmd, table.byName.find(bytes.ToUpper([]byte(cmd.name))))
		for at := range len(cmd.name) {
			require.Equal(t, byName[cmd.name[:at]], table.byName.find([]byte(cmd.name[:at])))
			for bit := range 7 {
				name := []byte(cmd.name)
				name[at] ^= 1 << bit
				require.True(t, byName[string(bytes.ToLower(name))] == table.byName.find(name), "%q", name) //nolint:testifylint // either may be nil
			}
		}
	}
}
