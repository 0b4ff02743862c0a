package server

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readDoc(t *testing.T, name string) string {
	page, err := os.ReadFile("../docs/" + name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

// An example is a line "> COMMAND", and its reply on the next.
func TestTheExamplesInTheDocs(t *testing.T) {
	for _, name := range []string{"commands.md", "recipes.md"} {
		examples := regexp.MustCompile(`(?m)^> (.*)\n(.*)$`).FindAllStringSubmatch(readDoc(t, name), -1)
		require.NotEmpty(t, examples, name)
		client := start(t).dial()
		for _, example := range examples {
			assert.Equal(t, example[2], client.Do(example[1]), "%s: %s", name, example[1])
		}
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	pages := readDoc(t, "commands.md")
	for _, cmd := range newCommandTable().all {
		assert.Regexp(t, `\b`+regexp.QuoteMeta(cmd.title())+`\b`, pages)
	}
}
