package requestlog

import (
	"slices"
	"strings"
)

// column is the position of a field among a format's.
type column int

// role is where a record has one part of a request: in the first of some fields that it
// fills in. The zero value is a part that the log lacks.
type role struct {
	columns []column
	wasUsed []bool
}

// namedRole is one of a policy's units or per values.
type namedRole struct {
	key []byte
	role
}

func newRole(columns ...column) role { return role{columns, make([]bool, len(columns))} }

func (r *role) exists() bool { return len(r.columns) > 0 }

func (r *role) read(f *format) string {
	value, _ := r.readFrom(f, 0)
	return value
}

// readFrom passes over so many of the fields, and also says which one had the value.
func (r *role) readFrom(f *format, start int) (value string, at int) {
	for i := start; i < len(r.columns); i++ {
		if value := f.valueAt(r.columns[i]); value != "" {
			r.wasUsed[i] = true
			return value, i
		}
	}
	return "", 0
}

// name is that of the fields which had a value or, if none has, of the first.
func (r *role) name(fields []string) Text {
	var names []string
	for i, c := range r.columns {
		if r.wasUsed[i] || i == 0 && !slices.Contains(r.wasUsed, true) {
			names = append(names, fields[c])
		}
	}
	return Text(strings.Join(names, " or "))
}

// valueAt returns "" for each of the ways in which logs write that there is nothing.
func (f *format) valueAt(c column) string {
	value := f.value(c)
	if f.unescape != nil {
		value = f.unescape(value)
	}
	value = strings.TrimSpace(value)
	switch value {
	case "-", "null", "NULL", `\N`, "N/A", "#N/A":
		return ""
	default:
		return value
	}
}
