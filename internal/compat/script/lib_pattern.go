package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// search finds the first match that begins at or after an offset.
func (x *matcher) search(from int, pattern string, isAnchored bool) (start, end int) {
	for start = from; start <= len(x.text); start++ {
		end = x.matchAt(start, pattern)
		if end != noMatch {
			return start, end
		}
		if isAnchored {
			break
		}
	}
	return noMatch, noMatch
}

// searchArguments reads "text, pattern [, init]".
func (c call) searchArguments() (x *matcher, pattern string, from int) {
	text := c.string(1)
	return &matcher{m: c.m, text: text}, c.string(2), max(0, min(offset(c.intOr(3, 1), text)-1, len(text)))
}

func stringFind(c call) int {
	x, pattern, from := c.searchArguments()
	if lua.LVAsBool(c.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		c.m.spend(len(x.text) / bytesPerStep)
		if i := strings.Index(x.text[from:], pattern); i >= 0 {
			return c.returnInt(from+i+1) + c.returnInt(from+i+len(pattern))
		}
		return c.returns(lua.LNil)
	}
	pattern, isAnchored := strings.CutPrefix(pattern, "^")
	start, end := x.search(from, pattern, isAnchored)
	if end == noMatch {
		return c.returns(lua.LNil)
	}
	return c.returnInt(start+1) + c.returnInt(end) + c.returns(x.allCaptured(start, end)[:len(x.captures)]...)
}

func stringMatch(c call) int {
	x, pattern, from := c.searchArguments()
	pattern, isAnchored := strings.CutPrefix(pattern, "^")
	if start, end := x.search(from, pattern, isAnchored); end != noMatch {
		return c.returns(x.allCaptured(start, end)...)
	}
	return c.returns(lua.LNil)
}

func stringGmatch(c call) int {
	text, pattern, from := c.string(1), c.string(2), 0
	return c.returns(c.m.newFunction("gmatch", func(c call) int {
		x := matcher{m: c.m, text: text}
		start, end := x.search(from, pattern, false)
		if end == noMatch {
			return 0
		}
		from = max(end, start+1)
		return c.returns(x.allCaptured(start, end)...)
	}))
}

func stringGsub(c call) int {
	x, out := &matcher{m: c.m, text: c.string(1)}, c.newBuilder()
	pattern, isAnchored := strings.CutPrefix(c.string(2), "^")
	if kind := c.Get(3).Type(); kind != lua.LTFunction && kind != lua.LTTable && !lua.LVCanConvToString(c.Get(3)) {
		c.badArgument(3, "string/function/table expected")
	}
	most := c.intOr(4, len(x.text)+1)
	if isAnchored {
		most = min(most, 1)
	}

	copied, count := 0, 0
	for from := 0; count < most; count++ {
		start, end := x.search(from, pattern, isAnchored)
		if end == noMatch {
			break
		}
		out.add(x.text[copied:start])
		c.addReplacement(out, x, start, end)
		copied, from = end, max(end, start+1)
	}
	out.add(x.text[copied:])
	return c.returns(out.value(), lua.LNumber(count))
}

// addReplacement adds what gsub's third argument makes of a match.
func (c call) addReplacement(out *builder, x *matcher, start, end int) {
	var value lua.LValue
	switch replacement := c.Get(3).(type) {
	case *lua.LFunction:
		value = c.apply(replacement, x.allCaptured(start, end)...)
	case *lua.LTable:
		value = c.GetTable(replacement, x.captured(0, start, end))
	default:
		x.expand(out, c.string(3), start, end)
		return
	}
	switch text, ok := toString(value); {
	case lua.LVIsFalse(value):
		out.add(x.text[start:end])
	case ok:
		out.add(text)
	default:
		c.m.raise("invalid replacement value (a %s)", value.Type())
	}
}

// expand adds a template, with %0 to %9 filled in.
func (x *matcher) expand(out *builder, template string, start, end int) {
	for {
		plain, rest, found := strings.Cut(template, "%")
		out.add(plain)
		switch {
		case !found:
			return
		case rest == "":
			out.addByte(0) // Lua 5.1 reads the string's terminator
			return
		case rest[0] == '0':
			out.add(x.text[start:end])
		case isDigit(rest[0]):
			out.add(plainString(x.captured(int(rest[0]-'1'), start, end)))
		default:
			out.add(rest[:1])
		}
		template = rest[1:]
	}
}
