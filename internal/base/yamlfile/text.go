package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// quotedOrOdd finds the values in quotes, and between them the runs of spaces that are not ASCII's.
	quotedOrOdd = regexp.MustCompile(`\B"(?:[^"\\]|\\.)*"?|\B'(?:[^']|'')*'?|[^ \P{Zs}]+`)
	invisibles  = regexp.MustCompile(`\p{Cf}+`)

	// wideIndent has a space that looks like two, but is one character.
	wideIndent = regexp.MustCompile(`^\pZ*?([\x{2001}\x{2003}\x{3000}])\pZ*[^\pZ\s#]`)
)

// plainText returns a file as it looks, with its lines where they were. Text that is copied from a page or
// a chat has no-break spaces and invisible characters, which YAML would take for parts of names.
func plainText(name string, data []byte) (string, error) {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	var text strings.Builder
	number := 0
	for line := range strings.Lines(lineEnds.Replace(string(decoded))) {
		number++
		if err := checkLine(line); err != nil {
			return "", fmt.Errorf("%s:%d: %w", name, number, err)
		}
		text.WriteString(plainLine(line))
	}
	return text.String(), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// checkLine refuses what the parser would, but with no line, and an indent whose depth is in doubt.
func checkLine(line string) error {
	const nextLine = '\u0085'
	for i, r := range line {
		switch {
		case r == 0, r == utf8.RuneError && !strings.HasPrefix(line[i:], string(utf8.RuneError)):
			return fmt.Errorf("the byte 0x%02X is not text in UTF-8: save the file in that encoding", line[i])
		case unicode.IsControl(r) && r != '\t' && r != '\n' && r != nextLine:
			return fmt.Errorf("there is an invisible control character, %U: delete it", r)
		}
	}
	if strings.HasPrefix(line, "```") {
		return errors.New("``` is Markdown's, and no part of the file: delete this line")
	}
	if isASCII(line) {
		return nil
	}
	if match := wideIndent.FindStringSubmatch(line); match != nil {
		return fmt.Errorf("the indent has a wide space, %U: indent with plain spaces", []rune(match[1])[0])
	}
	return nil
}

// plainLine drops invisible characters, and outside quotes makes every space a plain one.
func plainLine(line string) string {
	if isASCII(line) {
		return line
	}
	line = replaceStray(line, invisibles, func(string) string { return "" })
	return replaceStray(line, quotedOrOdd, func(match string) string {
		if match[0] == '"' || match[0] == '\'' {
			return match
		}
		return strings.Repeat(" ", utf8.RuneCountInString(match))
	})
}

// replaceStray leaves alone a match with text of another script on both sides. It belongs there, as
// a wide space does in a Japanese name, and a joiner in Persian or in an emoji.
func replaceStray(line string, pattern *regexp.Regexp, replace func(match string) string) string {
	var changed strings.Builder
	done := 0
	for _, match := range pattern.FindAllStringIndex(line, -1) {
		before, _ := utf8.DecodeLastRuneInString(line[:match[0]])
		after, _ := utf8.DecodeRuneInString(line[match[1]:])
		if !isOtherScript(before) || !isOtherScript(after) {
			changed.WriteString(line[done:match[0]] + replace(line[match[0]:match[1]]))
			done = match[1]
		}
	}
	return changed.String() + line[done:]
}

func isOtherScript(r rune) bool {
	return r > unicode.MaxASCII && r != utf8.RuneError && !unicode.In(r, unicode.Z, unicode.Latin)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
