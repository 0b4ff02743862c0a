package script

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"

	lua "github.com/yuin/gopher-lua"
)

// encoding/json only validates here. It would replace bytes that are not UTF-8,
// which cjson passes through, and it spells numbers and escapes differently.
var jsonLibrary = library{
	"encode": func(c call) int {
		out := c.newBuilder()
		c.encodeJSON(out, c.value(1), 1)
		return c.returns(out.value())
	},
	"decode": func(c call) int {
		d := jsonDecoder{c, c.string(1)}
		c.m.spend(len(d.rest))
		if !json.Valid([]byte(d.rest)) {
			c.m.raise("Expected JSON: %v", json.Unmarshal([]byte(d.rest), new(json.RawMessage)))
		}
		return c.returns(d.value(1))
	},
}

// The characters with an escape of their own, and the letters of those escapes.
const jsonEscaped, jsonLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (c call) encodeJSON(out *builder, value lua.LValue, depth int) {
	switch v := value.(type) {
	case *lua.LNilType, lua.LBool:
		out.add(strings.Replace(v.String(), "nil", "null", 1))
	case *lua.LUserData:
		out.add("null")
	case lua.LString:
		encodeJSONString(out, string(v))
	case lua.LNumber:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			c.m.raise("Cannot serialise number: must not be NaN or Inf")
		}
		out.add(formatNumber(float64(v)))
	case *lua.LTable:
		if depth > maxNesting {
			c.m.raise("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := c.jsonArrayLength(v); n > 0 {
			c.encodeJSONArray(out, v, n, depth+1)
		} else {
			c.encodeJSONObject(out, v, depth+1)
		}
	default:
		c.m.raise("Cannot serialise %s: type not supported", value.Type())
	}
}

// jsonArrayLength returns 0 unless all of a table's keys are positive integers.
func (c call) jsonArrayLength(t *lua.LTable) int {
	var items, largest float64
	for key, _ := t.Next(lua.LNil); key != lua.LNil; key, _ = t.Next(key) {
		c.m.spend(1)
		n, _ := key.(lua.LNumber)
		if n < 1 || float64(n) != math.Floor(float64(n)) {
			return 0
		}
		items, largest = items+1, max(largest, float64(n))
	}
	if largest > 2*items && largest > 10 {
		c.m.raise("Cannot serialise table: excessively sparse array")
	}
	return int(largest)
}

func (c call) encodeJSONArray(out *builder, t *lua.LTable, n, depth int) {
	for i, separator := 1, "["; i <= n; i, separator = i+1, "," {
		out.add(separator)
		c.encodeJSON(out, item(t, i), depth)
	}
	out.add("]")
}

func (c call) encodeJSONObject(out *builder, t *lua.LTable, depth int) {
	out.add("{")
	separator := ""
	for key, value := t.Next(lua.LNil); key != lua.LNil; key, value = t.Next(key) {
		name, ok := toString(key)
		if !ok {
			c.m.raise("Cannot serialise %s: table key must be a number or string", key.Type())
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
	call
	rest string
}

// peek skips white space and separators, and returns the next byte.
func (d *jsonDecoder) peek() byte {
	d.rest = strings.TrimLeft(d.rest, " \t\r\n,:")
	return d.rest[0]
}

func (d *jsonDecoder) value(depth int) lua.LValue {
	d.m.spend(1)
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
		return d.m.jsonNull
	case "true", "false":
		return lua.LBool(word == "true")
	}
	n, _ := parseNumber(word)
	return lua.LNumber(n)
}

func (d *jsonDecoder) container(depth int) lua.LValue {
	if depth > maxNesting {
		d.m.raise("Found too many nested data structures (%d)", depth)
	}
	t, isObject := d.CreateTable(0, 0), d.rest[0] == '{'
	d.rest = d.rest[1:]
	for i := 1; d.peek() != ']' && d.peek() != '}'; i++ {
		if isObject {
			t.RawSet(d.text(), d.value(depth+1))
		} else {
			t.RawSetInt(i, d.value(depth+1))
		}
	}
	d.rest = d.rest[1:]
	return t
}

func (d *jsonDecoder) text() lua.LValue {
	var text strings.Builder
	for d.rest = d.rest[1:]; ; {
		i := strings.IndexAny(d.rest, `"\`)
		text.WriteString(d.rest[:i])
		d.rest = d.rest[i:]
		switch {
		case d.rest[0] == '"':
			d.rest = d.rest[1:]
			return lua.LString(text.String())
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
