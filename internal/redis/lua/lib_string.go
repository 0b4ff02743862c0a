package lua

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

var stringLibrary = Library{
	"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub, "format": stringFormat,
	"find": stringFind, "match": stringMatch, "gmatch": stringGmatch, "gfind": stringGmatch, "gsub": stringGsub,

	"len":     func(c Call) int { return c.returnInt(len(c.string(1))) },
	"reverse": editBytes(slices.Reverse[[]byte]),
	"lower":   mapBytes(usertext.Lower),
	"upper": mapBytes(func(b byte) byte {
		if 'a' <= b && b <= 'z' {
			return b - 'a' + 'A'
		}
		return b
	}),
}

func editBytes(edit func([]byte)) Function {
	return func(c Call) int {
		text := c.string(1)
		c.Spend(len(text))
		edited := c.newBytes(len(text))
		copy(edited, text)
		edit(edited)
		return c.Return(stringOver(edited))
	}
}

func mapBytes(change func(byte) byte) Function {
	return editBytes(func(text []byte) {
		for i, b := range text {
			text[i] = change(b)
		}
	})
}

// offset turns a position, which counts from the end if negative, into one from 1.
func offset(position int, text string) int {
	if position < 0 {
		return max(0, len(text)+position+1)
	}
	return position
}

func substring(text string, first, last int) string {
	first, last = max(1, offset(first, text)), min(len(text), offset(last, text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func stringSub(c Call) int { return c.returnString(substring(c.string(1), c.Int(2), c.intOr(3, -1))) }

func stringByte(c Call) int {
	text, first := c.string(1), c.intOr(2, 1)
	text = substring(text, first, c.intOr(3, first))
	if len(text) > maxResults {
		c.raise("stack overflow (string slice too long)")
	}
	c.Spend(len(text))
	for i := range len(text) {
		c.returnInt(int(text[i]))
	}
	return len(text)
}

func stringChar(c Call) int {
	text := make([]byte, c.Count)
	for i := range text {
		code := c.Int(i + 1)
		text[i] = byte(code)
		if int(text[i]) != code {
			c.badArgument(i+1, "invalid value")
		}
	}
	return c.returnString(string(text))
}

func stringRep(c Call) int {
	text, times := c.string(1), max(0, c.Int(2))
	repeated := c.newBytes(int(min(int64(len(text))*int64(times), MaxStringSize+1)))
	for done := copy(repeated, text); done < len(repeated); done *= 2 {
		copy(repeated[done:], repeated[:done])
	}
	return c.Return(stringOver(repeated))
}
