package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachSubcommandsHelpShowsAnExampleThatParses(t *testing.T) {
	_, parsed := parseCommandLine(nil)
	commands := 0
	require.NoError(t, kong.Visit(parsed.Model.Node, func(visited kong.Visitable, next kong.Next) error {
		if node, ok := visited.(*kong.Node); ok && node.Type == kong.CommandNode && !node.Hidden {
			commands++
			name := strings.TrimPrefix(node.FullPath(), "rlserver ")
			help := succeed(t, append(strings.Fields(name), "--help")...)
			example := regexp.MustCompile(`Example, .*\n\s+rlserver (` + name + `[^<>\n]*)`).FindStringSubmatch(help)
			require.NotNil(t, example, help)
			_, err := parsed.Parse(strings.Fields(example[1]))
			assert.NoError(t, err, name)
		}
		return next(nil)
	}))
	assert.Greater(t, commands, 10)
}
