package compat

import (
	"slices"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
)

// maxScanCount is what a larger COUNT, which is only a hint, is read as.
const maxScanCount = 10_000

const (
	errCursor   resp.Error = "ERR invalid cursor"
	errNoValues resp.Error = "ERR NOVALUES option can only be used in HSCAN"
)

const scanUsage = "key cursor [MATCH pattern] [COUNT count]"

var (
	hscan = Command{Name: "hscan", Arity: -3, Keys: 1, IsHeavy: true, Run: scanOf((*hash).scan), Usage: scanUsage + " [NOVALUES]", Summary: "Lists fields a few at a time."}
	sscan = Command{Name: "sscan", Arity: -3, Keys: 1, IsHeavy: true, Run: scanOf((*memberSet).scan), Usage: scanUsage, Summary: "Lists members a few at a time."}
	zscan = Command{Name: "zscan", Arity: -3, Keys: 1, IsHeavy: true, Run: scanOf((*sortedSet).scan), Usage: scanUsage, Summary: "Lists members and scores a few at a time."}
)

// search is the options of SCAN and its kin.
type search struct {
	pattern  []byte
	count    int64
	typeName []byte // nil for any
	noValues bool
}

func parseCursor(arg []byte) (uint64, error) {
	cursor, err := strconv.ParseUint(string(arg), 10, 64)
	if err != nil {
		return 0, errCursor
	}
	return cursor, nil
}

// parseSearch reads the options for a scan of a type, or of the keys if that is empty.
func parseSearch(options [][]byte, scanned string) (s search, err error) {
	s = search{pattern: []byte("*"), count: 10}
	for ; len(options) > 0 && err == nil; options = options[1:] {
		switch option := options[0]; {
		case usertext.Is(option, "NOVALUES"):
			s.noValues = true
			if scanned != "hash" {
				err = errNoValues
			}
			continue
		case len(options) == 1:
			return s, resp.ErrSyntax
		case usertext.Is(option, "MATCH"):
			s.pattern = options[1]
		case usertext.Is(option, "TYPE") && scanned == "":
			s.typeName = options[1]
		case usertext.Is(option, "COUNT"):
			s.count, err = resp.ParseInt(options[1])
			if err == nil && s.count < 1 {
				err = resp.ErrSyntax
			}
		default:
			err = resp.ErrSyntax
		}
		options = options[1:]
	}
	s.count = min(s.count, maxScanCount)
	return s, err
}

// scanOf makes a handler of a function that lists one page of a collection.
func scanOf[T any, C collection[T]](page func(c C, cursor uint64, count int) (found []element[string], next int)) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		cursor, err := parseCursor(args[1])
		if err != nil {
			return err
		}
		c, err := open[T, C](v, args[0])
		if err != nil {
			return err
		}
		s, err := parseSearch(args[2:], txn.TypeName(c.kind()))
		if err == nil {
			err = glob.Check(s.pattern)
		}
		if err != nil && c.len() > 0 { // Redis does not read the options for an absent key
			return err
		}
		found, next := page(c, cursor, int(s.count))
		var words []string
		for _, e := range found {
			if err := v.Interrupted(); err != nil {
				return err
			}
			switch {
			case !glob.Match(s.pattern, []byte(e.name)):
			case s.noValues || c.kind() == txn.KindSet:
				words = append(words, e.name)
			default:
				words = append(words, e.name, e.value)
			}
		}
		out.Array(2)
		out.String(strconv.Itoa(next))
		out.Array(len(words))
		for _, word := range words {
			out.String(word)
		}
		return nil
	}
}

func (h *hash) scan(cursor uint64, count int) (found []element[string], next int) {
	if h.large != nil {
		found, next = h.large.page(cursor, count)
		isExpired := func(e element[string]) bool { return h.large.expiries.hasPassed([]byte(e.name)) }
		return slices.DeleteFunc(slices.Clone(found), isExpired), next
	}
	for name, value := range h.all() {
		found = append(found, element[string]{name: string(name), value: string(value)})
	}
	return found, 0
}

func (s *memberSet) scan(cursor uint64, count int) (found []element[string], next int) {
	members, next := s.page(cursor, count)
	for _, m := range members {
		found = append(found, element[string]{name: m.name})
	}
	return found, next
}

// scan gives a small set in the order of its scores, as Redis does.
func (z *sortedSet) scan(cursor uint64, count int) (found []element[string], next int) {
	members, next := z.page(cursor, count)
	for i, e := range members {
		m := member{e.value, e.name}
		if len(members) == z.len() {
			m = z.cutAt(i).before
		}
		found = append(found, element[string]{name: m.name, value: string(resp.AppendFloat(nil, m.score))})
	}
	return found, next
}
