package lua

import (
	"strings"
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
func (c Call) searchArguments() (x *matcher, pattern string, from int) {
	text := c.string(1)
	return &matcher{m: c.Machine, text: text}, c.string(2), max(0, min(offset(c.intOr(3, 1), text)-1, len(text)))
}

func stringFind(c Call) int {
	x, pattern, from := c.searchArguments()
	c.Spend(len(pattern))
	if c.Argument(4).isTrue() || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		c.Spend(len(x.text) / BytesPerStep)
		if i := strings.Index(x.text[from:], pattern); i >= 0 {
			return c.returnInt(from+i+1) + c.returnInt(from+i+len(pattern))
		}
		return c.Return(Nil)
	}
	pattern, isAnchored := strings.CutPrefix(pattern, "^")
	start, end := x.search(from, pattern, isAnchored)
	if end == noMatch {
		return c.Return(Nil)
	}
	return c.returnInt(start+1) + c.returnInt(end) + c.Return(x.allCaptured(start, end)[:len(x.captures)]...)
}

func stringMatch(c Call) int {
	x, pattern, from := c.searchArguments()
	pattern, isAnchored := strings.CutPrefix(pattern, "^")
	if start, end := x.search(from, pattern, isAnchored); end != noMatch {
		return c.Return(x.allCaptured(start, end)...)
	}
	return c.Return(Nil)
}

func stringGmatch(c Call) int {
	text, pattern, from := c.string(1), c.string(2), 0
	iterator := c.newClosure(nil)
	iterator.name, iterator.captured = "gmatch", []Value{Constant(text), Constant(pattern)} // so that they are counted
	iterator.native = func(c Call) int {
		x := matcher{m: c.Machine, text: text}
		start, end := x.search(from, pattern, false)
		if end == noMatch {
			return 0
		}
		from = max(end, start+1)
		return c.Return(x.allCaptured(start, end)...)
	}
	return c.Return(iterator.value())
}

func stringGsub(c Call) int {
	x, out := &matcher{m: c.Machine, text: c.string(1)}, c.newBuilder()
	pattern, isAnchored := strings.CutPrefix(c.string(2), "^")
	if with := c.Argument(3); !with.is(KindFunction) && !with.is(KindTable) && !with.isText() {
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
	return c.Return(out.value(), integer(count))
}

// addReplacement adds what gsub's third argument makes of a match.
func (c Call) addReplacement(out *builder, x *matcher, start, end int) {
	var value Value
	switch replacement := c.Argument(3); replacement.Kind() {
	case KindFunction:
		value = c.callBack(replacement, x.allCaptured(start, end)...)
	case KindTable:
		value = c.index(replacement, x.captured(0, start, end), &site{line: c.line})
	default:
		x.expand(out, c.string(3), start, end)
		return
	}
	switch text, ok := c.ToString(value); {
	case !value.isTrue():
		out.add(x.text[start:end])
	case ok:
		out.add(text)
	default:
		c.raise("invalid replacement value (a %s)", value.Kind())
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
			out.add(x.captured(int(rest[0]-'1'), start, end).String())
		default:
			out.add(rest[:1])
		}
		template = rest[1:]
	}
}
