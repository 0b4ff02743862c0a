package resp

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
)

// nextInline frames a command typed as one line of words.
func (f *Framer) nextInline(buf []byte) (size int, err error) {
	window := buf[:min(len(buf), MaxInlineSize+len("\r\n"))]
	end := len(window)
	if i := bytes.IndexByte(window[f.checked:], '\n'); i >= 0 {
		end = f.checked + i
	}
	line := bytes.TrimSuffix(window[:end], []byte{'\r'})
	switch {
	case len(line) > MaxInlineSize:
		return 0, errInlineLarge
	case end == len(window):
		f.checked = end
		return 0, nil
	case isHTTP(line):
		return 0, ErrHTTP
	}
	f.checked = 0
	return end + 1, f.splitWords(line)
}

// isHTTP recognises a request line of any method, such as "DEL key HTTP/1.1",
// and the two first words that Redis also takes as signs of one.
func isHTTP(line []byte) bool {
	first, rest, _ := bytes.Cut(line, []byte{' '})
	if bytes.EqualFold(first, []byte("POST")) || bytes.EqualFold(first, []byte("Host:")) {
		return true
	}
	i := bytes.LastIndex(rest, []byte(" HTTP/"))
	if i < 0 {
		return false
	}
	version := rest[i+len(" HTTP/"):]
	return len(version) > 0 && len(bytes.Trim(version, "0123456789. ")) == 0
}

func isSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

// splitWords splits a line as redis-cli does. A word with quotes is a copy: the line
// may be framed again, so it must stay as it is.
func (f *Framer) splitWords(line []byte) error {
	for len(line) > 0 {
		if isSpace(line[0]) {
			line = line[1:]
			continue
		}
		end := 0
		for end < len(line) && !isSpace(line[end]) && line[end] != '"' && line[end] != '\'' {
			end++
		}
		word, rest := line[:end], line[end:]
		if len(rest) > 0 && !isSpace(rest[0]) {
			var closed bool
			word, rest, closed = appendQuoted(slices.Clip(word), rest)
			if !closed || len(rest) > 0 && !isSpace(rest[0]) {
				return errQuotes
			}
		}
		f.args = append(f.args, slices.Clip(word))
		line = rest
	}
	return nil
}

// appendQuoted appends the quoted text at the start of text to word.
func appendQuoted(word, text []byte) (longer, rest []byte, closed bool) {
	quote := text[0]
	for text = text[1:]; len(text) > 0; {
		b, width := text[0], 1
		switch {
		case b == quote:
			return word, text[1:], true
		case b == '\\' && len(text) > 1 && quote == '"':
			b, width = unescape(text)
		case b == '\\' && len(text) > 1 && text[1] == quote:
			b, width = quote, 2
		}
		word, text = append(word, b), text[width:]
	}
	return nil, nil, false
}

// unescape reads a backslash and what follows it inside double quotes.
func unescape(text []byte) (b byte, width int) {
	if text[1] == 'x' && len(text) >= 4 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
