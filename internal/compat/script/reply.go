package script

import (
	"bytes"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
)

// readReply turns one of our own RESP2 replies into a value.
func (c call) readReply(encoded []byte) (value lua.LValue, rest []byte) {
	c.m.spend(1)
	end := bytes.IndexByte(encoded, '\r')
	line, rest := encoded[1:end], encoded[end+2:]
	switch encoded[0] {
	case '+':
		return c.tagged("ok", string(line)), rest
	case '-':
		return c.tagged("err", string(line)), rest
	}
	n, _ := strconv.ParseInt(string(line), 10, 64)
	switch {
	case encoded[0] == ':':
		return numberValue(float64(n)), rest
	case n < 0:
		return lua.LFalse, rest
	case encoded[0] == '$':
		c.m.spend(int(n) / bytesPerStep)
		return lua.LString(rest[:n]), rest[n+2:]
	}
	t := c.CreateTable(min(int(n), lua.MaxArrayIndex), 0)
	for i := range int(n) {
		value, rest = c.readReply(rest)
		t.RawSetInt(i+1, value)
	}
	return t, rest
}

// writeReply writes what a script returned. Tables can share parts, and so make
// a reply far larger than they are.
func (m *machine) writeReply(out *resp.Writer, value lua.LValue, depth int) error {
	m.steps++
	if m.steps >= checkInterval {
		if err := m.poll(); err != nil {
			return err
		}
	}
	switch v := value.(type) {
	case lua.LString:
		out.String(string(v))
	case lua.LNumber:
		out.Int(toInteger(float64(v)))
	case *lua.LTable:
		if depth == maxNesting {
			return stopError(errNesting)
		}
		return m.writeTable(out, v, depth+1)
	default:
		if value == lua.LTrue {
			out.Int(1)
		} else {
			out.Null()
		}
	}
	if out.IsFull() {
		return stopError(errReplySize)
	}
	return nil
}

func (m *machine) writeTable(out *resp.Writer, t *lua.LTable, depth int) (err error) {
	if text, ok := t.RawGetString("err").(lua.LString); ok {
		out.Error(string(text))
	} else if text, ok := t.RawGetString("ok").(lua.LString); ok {
		out.Status(string(text))
	} else if n, ok := t.RawGetString("double").(lua.LNumber); ok {
		out.Double(float64(n))
	} else {
		var few [8]lua.LValue
		for _, value := range beginAggregate(out, t, few[:0]) {
			err = m.writeReply(out, value, depth)
			if err != nil {
				break
			}
		}
	}
	if err == nil && out.IsFull() {
		return stopError(errReplySize)
	}
	return err
}

// beginAggregate writes the header for {map = ...}, {set = ...} or an array, which
// ends at its first nil, and appends the values that go after it.
func beginAggregate(out *resp.Writer, t *lua.LTable, values []lua.LValue) []lua.LValue {
	if pairs, ok := t.RawGetString("map").(*lua.LTable); ok {
		for key, value := pairs.Next(lua.LNil); key != lua.LNil; key, value = pairs.Next(key) {
			values = append(values, key, value)
		}
		out.Map(len(values) / 2)
	} else if members, ok := t.RawGetString("set").(*lua.LTable); ok {
		for key, _ := members.Next(lua.LNil); key != lua.LNil; key, _ = members.Next(key) {
			values = append(values, key)
		}
		out.Set(len(values))
	} else {
		for value := item(t, 1); value != lua.LNil; value = item(t, len(values)+1) {
			values = append(values, value)
		}
		out.Array(len(values))
	}
	return values
}
