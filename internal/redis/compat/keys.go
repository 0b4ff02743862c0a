package compat

import (
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

const errNoSuchKey resp.Error = "ERR no such key"

var keyCommands = []Command{
	{Name: "del", Arity: -2, Access: Writes, Keys: EveryKey, Run: del, Usage: "key ...", Summary: "Deletes keys, which resets their limits."},
	{Name: "unlink", Arity: -2, Access: Writes, Keys: EveryKey, Run: del, Usage: "key ...", Summary: "Deletes keys, as DEL does."},
	{Name: "exists", Arity: -2, Keys: EveryKey, Run: exists, Usage: "key ...", Summary: "Counts how many of the keys exist."},
	{Name: "type", Arity: 2, Keys: 1, Run: keyType, Usage: "key", Summary: "Gives a key's type, which for a limiter is ratelimit."},
	{Name: "rename", Arity: 3, Access: Writes, Keys: 2, Run: rename, Usage: "key newkey", Summary: "Moves a value and its expiry to another key."},
	{Name: "renamenx", Arity: 3, Access: Writes, Keys: 2, Run: renameNX, Usage: "key newkey", Summary: "Does so if that key is absent."},
}

func del(v *txn.View, out *resp.Writer, names [][]byte) error {
	var deleted int64
	for _, name := range names {
		if s := v.Slot(name); s.Exists() {
			v.Set(s, shards.Entry{})
			deleted++
		}
	}
	out.Int(deleted)
	return nil
}

func exists(v *txn.View, out *resp.Writer, names [][]byte) error {
	var found int64
	for _, name := range names {
		if v.Slot(name).Exists() {
			found++
		}
	}
	out.Int(found)
	return nil
}

func keyType(v *txn.View, out *resp.Writer, args [][]byte) error {
	out.Status(txn.TypeName(v.Slot(args[0]).Kind))
	return nil
}

func rename(v *txn.View, out *resp.Writer, args [][]byte) error {
	from := v.Slot(args[0])
	if !from.Exists() {
		return errNoSuchKey
	}
	move(v, from, v.Slot(args[1]))
	out.OK()
	return nil
}

func renameNX(v *txn.View, out *resp.Writer, args [][]byte) error {
	from, to := v.Slot(args[0]), v.Slot(args[1])
	if !from.Exists() {
		return errNoSuchKey
	}
	out.Bool(!to.Exists())
	if !to.Exists() {
		move(v, from, to)
	}
	return nil
}

func move(v *txn.View, from, to *txn.Slot) {
	if from != to {
		v.Set(to, from.Entry)
		v.Set(from, shards.Entry{})
	}
}
