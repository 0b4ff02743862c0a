package requestlog

import "errors"

var (
	// errNoRecord is for a line that only gives a log its shape, such as an empty one.
	errNoRecord = errors.New("no record")
	// errNoRequest is for a record of something else, such as a server's start.
	errNoRequest = errors.New("no request")
	// errAmbiguous ends a reading: to skip such lines would be to judge by the rest.
	errAmbiguous = errors.New("ambiguous")
)

// syntax splits lines into named fields.
type syntax interface {
	fields() []string
	// load makes a line the current record.
	load(line string) error
	// value returns a field of the current record, or "" if it has none.
	value(c column) string
}

// format is how to split a log's lines, and what their fields mean.
type format struct {
	syntax
	declaration
}

// declaration says what the fields of a format mean. Whatever it leaves out is found by
// its usual names.
type declaration struct {
	name string

	// A format of text is declared by its layout, in the notation of nginx's log_format. A
	// line may end anywhere in the optional part, and may go on after it.
	layout, optional string
	// A format whose log names its own fields is known by an address and any two marks.
	marks string

	// These are lists of fields. Of each, the first that a line fills in counts.
	time, address, method, path string
	// A line is a request only if this field has a value with this prefix.
	requestField, requestPrefix string

	// isUTC is for times that are, and do not say so.
	isUTC    bool
	unescape func(string) string
}
