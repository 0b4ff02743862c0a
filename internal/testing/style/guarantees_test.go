package style

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachGuaranteeNamesATestThatExists(t *testing.T) {
	module := os.DirFS("../../..")
	tests, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func (Test\w+)`)
	require.NoError(t, fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			tests[string(match[1])] = true
		}
		return err
	}))
	page, err := fs.ReadFile(module, "docs/guarantees.md")
	require.NoError(t, err)
	promises := regexp.MustCompile(`(?m)^(\| .*|- .*(\n  .*)*)`).FindAllString(string(page), -1)
	require.NotEmpty(t, promises)
	for _, promise := range promises {
		assert.Regexp(t, "`Test\\w+`|\\| Test \\|$", promise)
	}
	for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(string(page), -1) {
		assert.True(t, tests[name[1]], name[1])
	}
}
