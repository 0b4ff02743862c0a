package script

import (
	"bytes"
	"errors"
	"iter"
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
	return checkRoom(out)
}

func checkRoom(out *resp.Writer) error {
	err := out.Err()
	if errors.Is(err, resp.ErrReplySize) {
		return stopError(errReplySize)
	}
	return err
}

func (m *machine) writeTable(out *resp.Writer, t *lua.LTable, depth int) error {
	if text, ok := t.RawGetString("err").(lua.LString); ok {
		out.Error(string(text))
	} else if text, ok := t.RawGetString("ok").(lua.LString); ok {
		out.Status(string(text))
	} else if n, ok := t.RawGetString("double").(lua.LNumber); ok {
		out.Double(float64(n))
	} else if err := m.writeAggregate(out, aggregateOf(t), depth); err != nil {
		return err
	}
	return checkRoom(out)
}

func (m *machine) writeAggregate(out *resp.Writer, a aggregate, depth int) error {
	count := 0
	for range a.values() {
		count++
	}
	m.steps += count
	switch a.kind {
	case mapAggregate:
		out.Map(count / 2)
	case setAggregate:
		out.Set(count)
	default:
		out.Array(count)
	}
	for value := range a.values() {
		if err := m.writeReply(out, value, depth); err != nil {
			return err
		}
	}
	return nil
}

// aggregate is {map = ...}, {set = ...} or an array, which ends at its first nil.
type aggregate struct {
	table *lua.LTable
	kind  aggregateKind
}

type aggregateKind uint8

const (
	arrayAggregate aggregateKind = iota
	mapAggregate
	setAggregate
)

func aggregateOf(t *lua.LTable) aggregate {
	if pairs, ok := t.RawGetString("map").(*lua.LTable); ok {
		return aggregate{pairs, mapAggregate}
	}
	if members, ok := t.RawGetString("set").(*lua.LTable); ok {
		return aggregate{members, setAggregate}
	}
	return aggregate{t, arrayAggregate}
}

// values yields what follows the header in the reply.
func (a aggregate) values() iter.Seq[lua.LValue] {
	return func(yield func(lua.LValue) bool) {
		if a.kind == arrayAggregate {
			for i := 1; ; i++ {
				if value := item(a.table, i); value == lua.LNil || !yield(value) {
					return
				}
			}
		}
		for key, value := a.table.Next(lua.LNil); key != lua.LNil; key, value = a.table.Next(key) {
			if !yield(key) || a.kind == mapAggregate && !yield(value) {
				return
			}
		}
	}
}
