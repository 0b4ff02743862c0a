package yamlfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const clean = "# it's clean\napi:\n  limits: {minute: log 3 1m}\n  exempt:\n    - \"ann\" # a note\n    - Zoë Lee\n\n"

func objectOf(t *testing.T, text string) map[string]any {
	t.Helper()
	root, err := Parse("f", []byte(text))
	require.NoError(t, err, "%q", text)
	object, err := root.Object("the file")
	require.NoError(t, err, "%q", text)
	return object
}

func TestAFileReadsAsItLooks(t *testing.T) {
	want := objectOf(t, clean)
	for _, space := range []string{"\u00a0", "\u2002", "\u2007", "\u2009", "\u202f"} {
		pasted := strings.ReplaceAll(clean, " ", space)
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(pasted)
		require.NoError(t, err)
		for _, text := range []string{pasted, utf16, strings.ReplaceAll(clean, "\n", space+"\r\n")} {
			assert.Equal(t, want, objectOf(t, text), "%q", text)
		}
	}
	assert.Equal(t, want, objectOf(t, strings.ReplaceAll(clean, ": ", ":\u3000")))
	for _, invisible := range []string{"\u200b", "\u200e", "\u2060", "\u00ad", "\ufeff"} {
		for at := range clean {
			assert.Equal(t, want, objectOf(t, clean[:at]+invisible+clean[at:]), "%q at %d", invisible, at)
		}
	}
}

func TestOddCharactersThatAreMeantStay(t *testing.T) {
	for written, want := range map[string]string{
		"\"a\u00a0b\"": "a\u00a0b", "'it''s\u00a0b'": "it's\u00a0b", `"a\u200bb"`: "a\u200bb",
		"山田\u3000太郎": "山田\u3000太郎", "می\u200cخواهم": "می\u200cخواهم",
	} {
		assert.Equal(t, map[string]any{"name": want}, objectOf(t, "name:\u00a0"+written))
	}
}

func TestAnErrorNamesTheCharacterAndItsLine(t *testing.T) {
	const start = "a:\r\n  b: 1\r\n\r\n"
	for rest, want := range map[string]string{
		"\u3000c: 2":     "f:4: the indent has a wide space, U+3000",
		"\xa0\xa0c: 2":   "f:4: the byte 0xA0 is not text in UTF-8",
		"c: 2 # caf\xe9": "f:4: the byte 0xE9 is not text in UTF-8",
		"c: 2\n\f":       "f:5: there is an invisible control character, U+000C",
		"```":            "f:4: ``` is Markdown's",
		"\tc: 2":         "f:4: not valid YAML: indent with spaces, not tabs",
		"c:\n\td: 2":     "f:5: not valid YAML: indent with spaces, not tabs",
	} {
		_, err := Parse("f", []byte(start+rest))
		assert.ErrorContains(t, err, want)
	}
}

func TestAMisindentedLineIsTheOneBlamed(t *testing.T) {
	for _, text := range []string{
		"p:\n  limits:\n    m: log 3 1m\n   x: 1", "p:\n  limits:\n    m: log 3 1m\n x: 1\n\nq: 1\n",
		"p:\n  exempt:\n    - a\n   - b\n    - c\n", "p:\n  exempt:\n    - a\n    b: 1\n",
		"p:\n  limits:\n    m: log 3 1m\n     x: 1\n",
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, "f:4: not valid YAML", text)
	}
}
