package lua

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
)

// encoding/json only validates here. It would replace bytes that are not UTF-8,
// which cjson passes through, and it spells numbers and escapes differently.
var jsonLibrary = Library{
	"encode": func(c Call) int {
		out := c.newBuilder()
		c.encodeJSON(out, c.value(1), 1)
		return c.Return(out.value())
	},
	"decode": func(c Call) int {
		d := jsonDecoder{c, c.string(1)}
		c.Spend(3 * len(d.rest))
		if !json.Valid([]byte(d.rest)) {
			c.raise("Expected JSON: %v", json.Unmarshal([]byte(d.rest), new(json.RawMessage)))
		}
		return c.Return(d.value(1))
	},
}

// The characters with an escape of their own, and the letters of those escapes.
const jsonEscaped, jsonLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (c Call) encodeJSON(out *builder, value Value, depth int) {
	switch value.Kind() {
	case KindNil, KindUserdata:
		out.add("null")
	case KindBoolean:
		out.add(value.String())
	case KindString:
		encodeJSONString(out, value.Text())
	case KindNumber:
		if math.IsNaN(value.Number()) || math.IsInf(value.Number(), 0) {
			c.raise("Cannot serialise number: must not be NaN or Inf")
		}
		text, _ := c.ToString(value)
		out.add(text)
	case KindTable:
		v := value.Table()
		if depth > MaxNesting {
			c.raise("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := c.jsonArrayLength(v); n > 0 {
			c.encodeJSONArray(out, v, n, depth+1)
		} else {
			c.encodeJSONObject(out, v, depth+1)
		}
	default:
		c.raise("Cannot serialise %s: type not supported", value.Kind())
	}
}

// jsonArrayLength returns 0 unless all of a table's keys are positive integers.
func (c Call) jsonArrayLength(t *Table) int {
	var items, largest float64
	for key := range c.Pairs(t) {
		n := key.Number()
		if !key.isNumber() || n < 1 || n != math.Floor(n) {
			return 0
		}
		items, largest = items+1, max(largest, n)
	}
	if largest > 2*items && largest > 10 {
		c.raise("Cannot serialise table: excessively sparse array")
	}
	return int(largest)
}

func (c Call) encodeJSONArray(out *builder, t *Table, n, depth int) {
	for i, separator := 1, "["; i <= n; i, separator = i+1, "," {
		out.add(separator)
		c.encodeJSON(out, c.Item(t, i), depth)
	}
	out.add("]")
}

func (c Call) encodeJSONObject(out *builder, t *Table, depth int) {
	out.add("{")
	separator := ""
	for key, value := range c.Pairs(t) {
		name, ok := c.ToString(key)
		if !ok {
			c.raise("Cannot serialise %s: table key must be a number or string", key.Kind())
		}
		out.add(separator)
		encodeJSONString(out, name)
		out.add(":")
		c.encodeJSON(out, value, depth)
		separator = ","
	}
	out.add("}")
}

func encodeJSONString(out *builder, text string) {
	out.m.Spend(2 * len(text))
	out.add(`"`)
	copied := 0
	for i := range len(text) {
		escape := ""
		if known := strings.IndexByte(jsonEscaped, text[i]); known >= 0 {
			escape = `\` + jsonLetters[known:known+1]
		} else if text[i] < ' ' || text[i] == 0x7f {
			escape = fmt.Sprintf(`\u%04x`, text[i])
		}
		if escape != "" {
			out.add(text[copied:i])
			out.add(escape)
			copied = i + 1
		}
	}
	out.add(text[copied:])
	out.add(`"`)
}

// jsonDecoder reads JSON that is known to be valid.
type jsonDecoder struct {
	Call
	rest string
}

// peek skips white space and separators, and returns the next byte.
func (d *jsonDecoder) peek() byte {
	d.rest = strings.TrimLeft(d.rest, " \t\r\n,:")
	return d.rest[0]
}

func (d *jsonDecoder) value(depth int) Value {
	d.Spend(ItemSteps)
	switch d.peek() {
	case '[', '{':
		return d.container(depth)
	case '"':
		return d.text()
	}
	end := strings.IndexAny(d.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(d.rest)
	}
	word := d.rest[:end]
	d.rest = d.rest[end:]
	switch word {
	case "null":
		return null
	case "true", "false":
		return Bool(word == "true")
	}
	n, _ := parseNumber(word)
	return Number(n)
}

func (d *jsonDecoder) container(depth int) Value {
	if depth > MaxNesting {
		d.raise("Found too many nested data structures (%d)", depth)
	}
	t, isObject := d.NewTable(0, 0), d.rest[0] == '{'
	d.push(t.Value())
	d.rest = d.rest[1:]
	for i := 1; d.peek() != ']' && d.peek() != '}'; i++ {
		if isObject {
			d.rawSet(t, d.text(), d.value(depth+1))
		} else {
			d.SetItem(t, i, d.value(depth+1))
		}
	}
	d.rest = d.rest[1:]
	return d.pop()
}

func (d *jsonDecoder) text() Value {
	var text strings.Builder
	for d.rest = d.rest[1:]; ; {
		i := strings.IndexAny(d.rest, `"\`)
		text.WriteString(d.rest[:i])
		d.rest = d.rest[i:]
		switch {
		case d.rest[0] == '"':
			d.rest = d.rest[1:]
			return copyString(d.Machine, text.String())
		case d.rest[1] != 'u':
			text.WriteByte(jsonEscaped[strings.IndexByte(jsonLetters, d.rest[1])])
			d.rest = d.rest[2:]
		default:
			r := d.codeUnit()
			if utf16.IsSurrogate(r) && strings.HasPrefix(d.rest, `\u`) {
				r = utf16.DecodeRune(r, d.codeUnit())
			}
			text.WriteRune(r)
		}
	}
}

// codeUnit reads an escape such as \u00e9.
func (d *jsonDecoder) codeUnit() rune {
	unit, _ := strconv.ParseUint(d.rest[2:6], 16, 16)
	d.rest = d.rest[6:]
	return rune(unit)
}
