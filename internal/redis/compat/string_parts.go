package compat

import (
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errOffset     resp.Error = "ERR offset is out of range"
	errStringSize resp.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
)

var stringPartCommands = []Command{
	{Name: "strlen", Arity: 2, Keys: 1, Run: strLen, Usage: "key", Summary: "Gives a string's length."},
	{Name: "getrange", Arity: 4, Keys: 1, Run: getRange, Usage: "key start end", Summary: "Gives a part of a string."},
	{Name: "append", Arity: 3, Access: Writes, Keys: 1, IsHeavy: true, Run: appendText, Usage: "key value", Summary: "Adds to the end of a string."},
	{Name: "setrange", Arity: 4, Access: Writes, Keys: 1, IsHeavy: true, Run: setRange, Usage: "key offset value", Summary: "Overwrites a part of a string."},
}

func strLen(v *txn.View, out *resp.Writer, args [][]byte) error {
	text, err := textOf(v.Slot(args[0]), new(shortString))
	out.Int(int64(len(text)))
	return err
}

func getRange(v *txn.View, out *resp.Writer, args [][]byte) error {
	p, err := parsePositions(args[1], args[2])
	if err != nil {
		return err
	}
	text, err := textOf(v.Slot(args[0]), new(shortString))
	if isBackward := p.start < 0 && p.start > p.stop; !isBackward {
		p.stop = max(p.stop, -int64(len(text))) // unlike a list's, an end before the start means the first byte
	}
	from, to := p.within(len(text))
	out.Bulk(text[from:to])
	return err
}

func appendText(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := v.Slot(args[0])
	text, err := textOf(s, new(shortString))
	if err != nil {
		return err
	}
	return overwrite(v, out, s, text, int64(len(text)), args[1])
}

func setRange(v *txn.View, out *resp.Writer, args [][]byte) error {
	offset, err := resp.ParseInt(args[1])
	if err == nil && offset < 0 {
		err = errOffset
	}
	if err != nil {
		return err
	}
	s := v.Slot(args[0])
	text, err := textOf(s, new(shortString))
	if err != nil || len(args[2]) == 0 {
		out.Int(int64(len(text)))
		return err
	}
	return overwrite(v, out, s, text, offset, args[2])
}

// overwrite makes a new string, since a stored one never changes.
func overwrite(v *txn.View, out *resp.Writer, s *txn.Slot, text []byte, offset int64, part []byte) error {
	if offset > int64(resp.MaxArgumentSize-len(part)) {
		return errStringSize
	}
	size := max(len(text), int(offset)+len(part))
	if err := v.NoteCopy(size); err != nil {
		return err
	}
	changed := make([]byte, size)
	copy(changed, text)
	copy(changed[offset:], part)
	v.Set(s, stringEntry(changed, keptExpiry(s)))
	out.Int(int64(len(changed)))
	return nil
}
