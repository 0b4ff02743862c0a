package script

import (
	"errors"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

// The fields that make a table a reply of another type than an array.
var (
	okField, doubleField, bigNumberField    = lua.NewField("ok"), lua.NewField("double"), lua.NewField("big_number")
	verbatimField, formatField, stringField = lua.NewField("verbatim_string"), lua.NewField("format"), lua.NewField("string")
	mapField, setField                      = lua.NewField("map"), lua.NewField("set")
)

// readReply turns one of our own RESP2 replies into a value.
func (r *runner) readReply(encoded []byte) (value lua.Value, rest []byte) {
	end := 1
	for encoded[end] != '\r' { // which is seldom far
		end++
	}
	line, rest := encoded[1:end], encoded[end+2:]
	switch encoded[0] {
	case '+':
		return r.NewRecord(okField, r.NewString(line)), rest
	case '-':
		return r.NewRecord(lua.ErrorField, r.NewString(line)), rest
	}
	n, _ := resp.ParseInt(line)
	switch {
	case encoded[0] == ':':
		return lua.Number(float64(n)), rest
	case n < 0:
		return lua.False, rest
	case encoded[0] == '$':
		return r.NewString(rest[:n]), rest[n+2:]
	}
	t := r.NewTable(int(n), 0)
	for i := range int(n) {
		value, rest = r.readReply(rest)
		r.SetItem(t, i+1, value)
	}
	return t.Value(), rest
}

// writeReply writes what a script returned. Tables can share parts, and so make
// a reply far larger than they are.
func (r *runner) writeReply(out *resp.Writer, value lua.Value, depth int) {
	r.Spend(2 * lua.ItemSteps)
	switch kind := value.Kind(); {
	case kind == lua.KindString:
		r.Spend(len(value.Text()) / lua.BytesPerStep)
		out.String(value.Text())
	case kind == lua.KindNumber:
		out.Int(lua.Truncate(value.Number()))
	case kind == lua.KindTable && depth == lua.MaxNesting:
		r.Stop(lua.ErrNesting)
	case kind == lua.KindTable:
		r.writeTable(out, value.Table(), depth+1)
	case value == lua.True:
		out.Int(1)
	default:
		out.Null()
	}
	if err := out.Err(); err != nil {
		if errors.Is(err, resp.ErrReplySize) {
			err = errReplySize
		}
		r.Stop(err)
	}
}

func (r *runner) writeTable(out *resp.Writer, t *lua.Table, depth int) {
	if t.IsArray() {
		r.writeItems(out, t, depth)
	} else if text := r.Field(t, lua.ErrorField); text.Kind() == lua.KindString {
		out.Error(text.Text())
	} else if text := r.Field(t, okField); text.Kind() == lua.KindString {
		out.Status(text.Text())
	} else if n := r.Field(t, doubleField); n.Kind() == lua.KindNumber {
		out.Double(n.Number())
	} else if digits := r.Field(t, bigNumberField); digits.Kind() == lua.KindString {
		r.Spend(len(digits.Text()) / lua.BytesPerStep)
		out.BigNumber(digits.Text())
	} else if format, text, ok := r.verbatimIn(t); ok {
		r.Spend(len(text) / lua.BytesPerStep)
		out.Verbatim(format, text)
	} else if pairs := r.Field(t, mapField).Table(); pairs != nil {
		out.Map(r.CountPairs(pairs))
		for key, value := range r.Pairs(pairs) {
			r.writeReply(out, key, depth)
			r.writeReply(out, value, depth)
		}
	} else if members := r.Field(t, setField).Table(); members != nil {
		out.Set(r.CountPairs(members))
		for member := range r.Pairs(members) {
			r.writeReply(out, member, depth)
		}
	} else {
		r.writeItems(out, t, depth)
	}
}

func (r *runner) verbatimIn(t *lua.Table) (format, text string, ok bool) {
	verbatim := r.Field(t, verbatimField).Table()
	if verbatim == nil {
		return "", "", false
	}
	formatValue, textValue := r.Field(verbatim, formatField), r.Field(verbatim, stringField)
	if formatValue.Kind() != lua.KindString || textValue.Kind() != lua.KindString {
		return "", "", false
	}
	return formatValue.Text(), textValue.Text(), true
}

func (r *runner) writeItems(out *resp.Writer, t *lua.Table, depth int) {
	n := r.CountItems(t)
	out.Array(n)
	for i := range n {
		r.writeReply(out, r.Item(t, i+1), depth)
	}
}
