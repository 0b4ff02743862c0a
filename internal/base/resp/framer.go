// Package resp is the wire format: a framer for commands, and a writer for replies.
package resp

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// What a client may send. Each is refused as soon as a header announces more.
const (
	MaxArguments    = 65_536
	MaxArgumentSize = 1 << 20
	MaxCommandSize  = 8 << 20 // on the wire, headers included
	MaxInlineSize   = 64 << 10

	// Before it has logged in.
	maxGuestArguments = 10
	maxGuestSize      = 16 << 10 // of a whole command
)

// ErrHTTP reports an HTTP request. A web page can make a browser send one to any
// port, with commands in its body, so none of it may run.
var ErrHTTP = errors.New("an HTTP request arrived on the RESP port")

// ProtocolError is input that is not RESP, or is too large. Its text is the
// reply, after which the connection must close.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errArgumentCount ProtocolError = "invalid multibulk length"
	errTooMany       ProtocolError = "invalid multibulk length: a command has at most 65536 arguments"
	errArgumentSize  ProtocolError = "invalid bulk length"
	errArgumentLarge ProtocolError = "invalid bulk length: an argument is at most 1 MiB"
	errCommandLarge  ProtocolError = "too big command: a command is at most 8 MiB"
	errTerminator    ProtocolError = "expected CRLF after the argument: is its length right?"
	errInlineLarge   ProtocolError = "too big inline request: a line is at most 64 KiB"
	errGuestCount    ProtocolError = "unauthenticated multibulk length"
	errGuestSize     ProtocolError = "unauthenticated bulk length"
	errQuotes        ProtocolError = "unbalanced quotes in request"
)

// Framer splits a stream into commands, in place. It picks up where it left off
// when a command arrives in pieces, so the work is linear however it is split.
// The zero value is ready.
type Framer struct {
	// IsGuest says that the client has not logged in, so its commands must be small.
	IsGuest bool

	args [][]byte // during a call
	// Of a command that is not yet whole: the bytes known to be good, and the
	// arguments still to come.
	checked, missing int
}

func (f *Framer) nextFromGuest(args [][]byte, buf []byte) (longer [][]byte, size int, err error) {
	if len(buf) > 0 && buf[0] == '*' {
		if count, _ := scanLength(buf, 1, maxGuestArguments); count > maxGuestArguments {
			return args, 0, errGuestCount
		}
	}
	longer, size, err = f.nextOfAnyForm(args, buf[:min(len(buf), maxGuestSize)])
	if size > 0 || err != nil {
		return longer, size, err
	}
	announced := 0
	if f.checked > 0 && f.checked < len(buf) {
		announced, _ = scanLength(buf, f.checked+1, maxGuestSize)
	}
	if len(buf) >= maxGuestSize || f.checked+announced > maxGuestSize {
		return args, 0, errGuestSize
	}
	return args, 0, nil
}

// Next appends the words of the first command in buf to args, and returns the
// bytes that the command takes up. The words point into buf.
//
// A size of 0 asks for more input: call again with the same bytes and more.
// There are no words for an empty line or array, which Redis ignores.
func (f *Framer) Next(args [][]byte, buf []byte) (longer [][]byte, size int, err error) {
	if f.IsGuest {
		return f.nextFromGuest(args, buf)
	}
	if f.checked == 0 {
		longer, size = scanUsual(args, buf)
		if size > 0 {
			return longer, size, nil
		}
	}
	return f.nextOfAnyForm(args, buf)
}

func (f *Framer) nextOfAnyForm(args [][]byte, buf []byte) (longer [][]byte, size int, err error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	f.args = args
	if buf[0] == '*' {
		size, err = f.nextArray(buf)
	} else {
		size, err = f.nextInline(buf)
	}
	longer, f.args = f.args, nil
	if size == 0 || err != nil {
		return args, 0, err
	}
	return longer, size, nil
}

func (f *Framer) nextArray(buf []byte) (size int, err error) {
	// The buffer may have moved since the first piece, so a command in pieces is
	// only checked as it comes, and its arguments are collected once it is whole.
	if f.checked > 0 {
		size, err = f.scanArguments(buf, f.checked, f.missing, false)
		if size == 0 {
			return 0, err
		}
	}
	count, at := scanLength(buf, 1, MaxArguments)
	switch {
	case count > MaxArguments:
		return 0, errTooMany
	case at == malformed:
		return nullArray(buf)
	case at == incomplete:
		return 0, nil
	}
	return f.scanArguments(buf, at, count, true)
}

// scanUsual is the quick way to read most commands: whole, of under a hundred words of
// under a hundred bytes, with room in args. It returns a size of 0 for anything else, mistakes included.
func scanUsual(args [][]byte, buf []byte) (longer [][]byte, size int) {
	if len(buf) < 5 || buf[0] != '*' || buf[1]-'1' > 8 {
		return nil, 0
	}
	count, at := uint(buf[1]-'0'), uint(2)
	if second := buf[2] - '0'; second <= 9 {
		count, at = 10*count+uint(second), 3
	}
	if int(count) > cap(args)-len(args) {
		return nil, 0
	}
	longer = args[:len(args)+int(count)]
	buf = slices.Clip(buf)
	// One word holds the CRLF before an argument, and all of its header.
	const oneDigitHeader, twoDigitHeader = crlf<<32 | '0'<<24 | '$'<<16 | crlf, crlf<<40 | '0'<<32 | '0'<<24 | '$'<<16 | crlf
	words := longer[len(args):]
	for i := range words {
		if at+8 > uint(len(buf)) {
			return nil, 0
		}
		header := binary.LittleEndian.Uint64(buf[at : at+8])
		length := uint(header>>24) & 0xf
		switch {
		case (header^oneDigitHeader)&^(0xf<<24)<<16 == 0 && length <= 9:
			at += 6
		case (header^twoDigitHeader)&^(0x0f0f<<24)<<8 == 0 && length-1 <= 8 && header>>32&0xf <= 9:
			at, length = at+7, 10*length+uint(header>>32&0xf)
		default:
			return nil, 0
		}
		end := at + length
		if end > uint(len(buf)) {
			return nil, 0
		}
		words[i], at = buf[at:end:end], end
	}
	if at+2 > uint(len(buf)) || buf[at] != '\r' || buf[at+1] != '\n' {
		return nil, 0
	}
	return longer, int(at + 2)
}

// nullArray takes "*-1", the only array header that is not a plain count.
func nullArray(buf []byte) (size int, err error) {
	const null = "*-1\r\n"
	switch n := min(len(buf), len(null)); {
	case string(buf[:n]) != null[:n]:
		return 0, errArgumentCount
	case n < len(null):
		return 0, nil
	}
	return len(null), nil
}

// scanArguments returns the offset that follows count arguments starting at
// offset at, or 0 if they have not all arrived.
func (f *Framer) scanArguments(buf []byte, at, count int, collect bool) (int, error) {
	for ; count > 0 && at < len(buf); count-- {
		if buf[at] != '$' {
			return 0, ProtocolError("expected '$', got " + usertext.Quote(buf[at:at+1]))
		}
		length, start := scanLength(buf, at+1, MaxArgumentSize)
		end := start + length
		switch {
		case length > MaxArgumentSize:
			return 0, errArgumentLarge
		case start == malformed:
			return 0, errArgumentSize
		case start != incomplete && end+2 > MaxCommandSize:
			return 0, errCommandLarge
		case start == incomplete || end+2 > len(buf):
			f.checked, f.missing = at, count
			return 0, nil
		case buf[end] != '\r' || buf[end+1] != '\n':
			return 0, errTerminator
		}
		if collect {
			f.args = append(f.args, buf[start:end:end])
		}
		at = end + 2
	}
	if count > 0 {
		f.checked, f.missing = at, count
		return 0, nil
	}
	f.checked = 0
	return at, nil
}

// What scanLength returns in place of an offset.
const (
	incomplete = 0
	malformed  = -1
)

// scanLength reads a number and CRLF at offset start, and returns the offset
// after them. It gives up at the first digit that takes the number past limit.
func scanLength(buf []byte, start, limit int) (n, next int) {
	for i := start; i < len(buf); i++ {
		if digit := buf[i] - '0'; digit <= 9 {
			leadingZero := n == 0 && i > start
			n = n*10 + int(digit)
			if n > limit || leadingZero {
				return n, malformed
			}
			continue
		}
		switch {
		case buf[i] != '\r' || i == start:
			return 0, malformed
		case i+1 == len(buf):
			return 0, incomplete
		case buf[i+1] != '\n':
			return 0, malformed
		}
		return n, i + 2
	}
	return 0, incomplete
}
