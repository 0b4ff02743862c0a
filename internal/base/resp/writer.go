package resp

import (
	"strings"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/internal/base/budget"
)

// MaxReplySize bounds one reply, which can be far larger than its command.
const MaxReplySize = 64 << 20

// Writer collects replies in RESP2 or RESP3. The zero value speaks RESP2.
type Writer struct {
	buf   []byte
	RESP3 bool
	// Loan pays for a large buffer, until Reset.
	Loan budget.Loan
	err  error
}

// Len returns how many bytes there are.
func (w *Writer) Len() int { return len(w.buf) }

// Truncate takes back all but the first n bytes.
func (w *Writer) Truncate(n int) { w.buf, w.err = w.buf[:n], nil }

// Err returns ErrReplySize or ErrClientMemory if there is no room for the reply under way.
// Strings are then no longer written, so it must be taken back with Truncate.
func (w *Writer) Err() error {
	w.makeRoom(0)
	return w.err
}

// makeRoom reports whether n more bytes may be written.
func (w *Writer) makeRoom(n int) bool {
	if w.err == nil && len(w.buf)+n > w.Loan.Size() {
		w.err = w.grow(len(w.buf) + n)
	}
	return w.err == nil
}

func (w *Writer) grow(needed int) error {
	const framing = 1 << 10 // for what is written around a string, and for an error after it
	if needed > MaxReplySize {
		return ErrReplySize
	}
	if !w.Loan.Cover(min(2*needed, MaxReplySize)) && !w.Loan.Cover(min(needed+needed/8, MaxReplySize)) {
		return ErrClientMemory
	}
	w.buf = append(make([]byte, 0, w.Loan.Size()+framing), w.buf...)
	return nil
}

// Bytes returns what has been written since the last Reset.
func (w *Writer) Bytes() []byte { return w.buf }

// Reset empties the buffer, and gives up its memory if that is more than its own share.
func (w *Writer) Reset() {
	w.Truncate(0)
	if cap(w.buf) > budget.OwnBytes || w.Loan.Size() > budget.OwnBytes {
		w.buf = nil
		w.Loan.Repay()
	}
}

// Raw writes a short reply that is already encoded.
func (w *Writer) Raw(reply []byte) { w.buf = append(w.buf, reply...) }

// OK writes the status OK.
func (w *Writer) OK() { w.buf = append(w.buf, "+OK\r\n"...) }

// Status writes a simple string.
func (w *Writer) Status(s string) { w.buf = redcon.AppendString(w.buf, s) }

// Error writes an error, whose first word is its code. Line breaks become spaces.
func (w *Writer) Error(s string) { w.buf = redcon.AppendError(w.buf, s) }

// Bulk writes any bytes.
func (w *Writer) Bulk(b []byte) {
	if w.makeRoom(len(b)) {
		w.header('$', len(b))
		w.buf = append(append(w.buf, b...), "\r\n"...)
	}
}

// BulkBy is Bulk without a copy. send must pass on what has been written, Reset, and then
// pass on its argument.
func (w *Writer) BulkBy(b []byte, send func([]byte)) {
	w.header('$', len(b))
	send(b)
	w.buf = append(w.buf, "\r\n"...)
}

// String writes any string.
func (w *Writer) String(s string) {
	if w.makeRoom(len(s)) {
		w.header('$', len(s))
		w.buf = append(append(w.buf, s...), "\r\n"...)
	}
}

// Bulks writes an array of byte strings.
func (w *Writer) Bulks(items [][]byte) {
	w.Array(len(items))
	for _, item := range items {
		w.Bulk(item)
	}
}

// Double writes a number: a string in RESP2.
func (w *Writer) Double(f float64) {
	var scratch [32]byte
	w.DoubleText(AppendFloat(scratch[:0], f))
}

// DoubleText is Double for a number that is already spelled out.
func (w *Writer) DoubleText(text []byte) {
	if w.RESP3 {
		w.buf = append(append(append(w.buf, ','), text...), "\r\n"...)
	} else {
		w.Bulk(text)
	}
}

// Bool writes 1 or 0.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Array begins an array of n elements.
func (w *Writer) Array(n int) { w.header('*', n) }

// Map begins n pairs: a flat array in RESP2.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', n)
	} else {
		w.Array(2 * n)
	}
}

// Pair writes one pair of a map.
func (w *Writer) Pair(name, value string) {
	w.String(name)
	w.String(value)
}

// IntPair writes one pair of a map, with an integer for its value.
func (w *Writer) IntPair(name string, value int64) {
	w.String(name)
	w.Int(value)
}

// Set begins a set of n elements: an array in RESP2.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.header('~', n)
	} else {
		w.Array(n)
	}
}

// Null writes the absence of a value.
func (w *Writer) Null() {
	if w.RESP3 {
		w.buf = append(w.buf, "_\r\n"...)
	} else {
		w.buf = redcon.AppendNull(w.buf)
	}
}

// NullArray writes the absence of an array, which RESP2 spells differently.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Push begins a message of n elements that is no reply: an array in RESP2.
func (w *Writer) Push(n int) {
	if w.RESP3 {
		w.header('>', n)
	} else {
		w.Array(n)
	}
}

// Text writes lines that a client should show as they are.
func (w *Writer) Text(s string) { w.Verbatim("txt", s) }

// Verbatim writes a string with the name of its format, which is cut or padded to three bytes.
func (w *Writer) Verbatim(format, s string) {
	if !w.RESP3 {
		w.String(s)
		return
	}
	if !w.makeRoom(len(s)) {
		return
	}
	format = (format[:min(len(format), 3)] + "   ")[:3] + ":"
	w.header('=', len(format)+len(s))
	w.buf = append(append(append(w.buf, format...), s...), "\r\n"...)
}

// BigNumber writes a number of any length: a string in RESP2. Line breaks become spaces.
func (w *Writer) BigNumber(digits string) {
	digits = lineBreaks.Replace(digits)
	if !w.RESP3 {
		w.String(digits)
	} else if w.makeRoom(len(digits)) {
		w.buf = append(append(append(w.buf, '('), digits...), "\r\n"...)
	}
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")
