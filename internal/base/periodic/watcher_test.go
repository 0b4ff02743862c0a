package periodic

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWatcherReportsEachSettledChangeOnce(t *testing.T) {
	for polls, want := range map[string]string{
		"a a a":            "",
		"b b b":            "b",
		"half b b":         "b",
		"b a a":            "",
		"b b a a":          "b a",
		"gone gone gone a": "gone",
		"gone gone a a":    "gone a",
	} {
		file := "a"
		w := Watcher[string]{Equal: strings.EqualFold, Read: func() (string, error) {
			if file == "gone" {
				return "", fs.ErrNotExist
			}
			return file, nil
		}}
		assert.Equal(t, Reading[string]{Contents: "a"}, w.Take())
		var changes []string
		for file = range strings.FieldsSeq(polls) {
			if _, hasChanged := w.Poll(); hasChanged {
				changes = append(changes, file)
			}
		}
		assert.Equal(t, want, strings.Join(changes, " "), polls)
	}
}
