package compat

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

var keyspaceCommands = []Command{
	{Name: "scan", Arity: -2, Access: Walks, Run: scan, Usage: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists keys a few at a time."},
	{Name: "keys", Arity: 2, Access: Walks, Run: keys, Usage: "pattern", Summary: "Lists all keys that match a pattern."},
	{Name: "dbsize", Arity: 1, Access: Walks, Run: dbSize, Summary: "Counts the keys in the selected database."},
	{Name: "flushdb", Arity: -1, Access: Clears, Run: flushDB, Usage: "[ASYNC|SYNC]", Summary: "Deletes the keys of the selected database."},
	{Name: "flushall", Arity: -1, Access: Clears, Run: flushAll, Usage: "[ASYNC|SYNC]", Summary: "Deletes the keys of every database."},
}

// step matches outside the stripes' locks, so that a slow pattern holds up only
// its own connection.
func (s search) step(v *txn.View, cursor uint64) (matches [][]byte, next uint64, err error) {
	if err := glob.Check(s.pattern); err != nil {
		return nil, 0, err
	}
	next = v.Walk().Scan(v.DB, cursor, int(s.count), func(name []byte, kind shards.Kind) {
		if s.typeName == nil || usertext.Is(s.typeName, txn.TypeName(kind)) {
			matches = append(matches, bytes.Clone(name))
		}
	})
	matches = slices.DeleteFunc(matches, func(name []byte) bool {
		if err == nil {
			err = v.Interrupted()
		}
		return err != nil || v.MaySee != nil && !v.MaySee(name) || !glob.Match(s.pattern, name)
	})
	return matches, next, err
}

func scan(v *txn.View, out *resp.Writer, args [][]byte) error {
	cursor, err := parseCursor(args[0])
	if err != nil {
		return err
	}
	s, err := parseSearch(args[1:], "")
	if err != nil {
		return err
	}
	names, cursor, err := s.step(v, cursor)
	out.Array(2)
	out.String(strconv.FormatUint(cursor, 10))
	out.Bulks(names)
	return err
}

func keys(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := search{pattern: args[0], count: maxScanCount}
	var all [][]byte
	for cursor, size := uint64(0), 0; size <= resp.MaxReplySize; {
		names, next, err := s.step(v, cursor)
		all, cursor = append(all, names...), next
		if cursor == 0 || err != nil {
			out.Bulks(all)
			return err
		}
		for _, name := range names {
			size += len(name)
		}
	}
	return resp.ErrReplySize
}

func dbSize(v *txn.View, out *resp.Writer, _ [][]byte) error {
	out.Int(int64(v.Walk().Count(v.DB)))
	return nil
}

func flushDB(v *txn.View, out *resp.Writer, args [][]byte) error {
	return flush(v, out, args, v.DB, v.DB+1)
}

func flushAll(v *txn.View, out *resp.Writer, args [][]byte) error {
	return flush(v, out, args, 0, shards.Databases)
}

// IsFlushMode reports whether the arguments are ASYNC, SYNC or nothing.
func IsFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (usertext.Is(args[0], "ASYNC") || usertext.Is(args[0], "SYNC"))
}

func flush(v *txn.View, out *resp.Writer, args [][]byte, from, to int) error {
	if !IsFlushMode(args) {
		return resp.ErrSyntax
	}
	if from == 0 && v.WouldFlushAccounts() {
		return shards.ErrNotUpgraded
	}
	v.Flush(from, to)
	out.OK()
	return nil
}
