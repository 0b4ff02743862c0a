package compat

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// What these commands reply for one field.
const (
	fieldAbsent      = -2
	fieldHasNoExpiry = -1
	fieldRefused     = 0
	fieldUpdated     = 1
	fieldDeleted     = 2
)

const fieldsUsage = "FIELDS numfields field ..."

var fieldExpiryCommands = []Command{
	hexpireCommand("hexpire", inSeconds, "seconds"),
	hexpireCommand("hpexpire", inMilliseconds, "milliseconds"),
	hexpireCommand("hexpireat", atSeconds, "unix-time-seconds"),
	hexpireCommand("hpexpireat", atMilliseconds, "unix-time-milliseconds"),
	httlCommand("httl", inSeconds, "Gives the seconds until fields expire."),
	httlCommand("hpttl", inMilliseconds, "Gives the milliseconds until fields expire."),
	httlCommand("hexpiretime", atSeconds, "Gives the Unix times at which fields expire."),
	httlCommand("hpexpiretime", atMilliseconds, "Gives those times in milliseconds."),
	{
		Name: "hpersist", Arity: -5, Access: Writes, Keys: 1, Run: onFields(hpersist),
		Usage: "key " + fieldsUsage, Summary: "Removes fields' expiries.",
	},
	{
		Name: "hgetdel", Arity: -5, Access: Writes, Keys: 1, Run: onFields(hgetDel),
		Usage: "key " + fieldsUsage, Summary: "Gives fields' values, and deletes them.",
	},
	{
		Name: "hgetex", Arity: -5, Access: Writes, Keys: 1, Run: hgetEx,
		Usage:   "key [" + expiryUsage + "|PERSIST] " + fieldsUsage,
		Summary: "Gives fields' values, and sets when they expire.",
	},
	{
		Name: "hsetex", Arity: -6, Access: Writes, Keys: 1, Run: hsetEx,
		Usage:   "key [FNX|FXX] [" + expiryUsage + "|KEEPTTL] FIELDS numfields field value ...",
		Summary: "Sets fields, and when they expire.",
	},
}

// fieldHandler writes the reply for one field, and reports whether it has changed the hash.
type fieldHandler func(v *txn.View, out *resp.Writer, h *hash, name []byte) (isChanged bool)

func (run fieldHandler) forEach(v *txn.View, out *resp.Writer, key []byte, h *hash, names [][]byte) error {
	out.Array(len(names))
	isChanged := false
	for _, name := range names {
		isChanged = run(v, out, h, name) || isChanged
	}
	if !isChanged {
		return nil
	}
	return save(v, key, h)
}

// onFields makes the handler of a command that takes a list of fields and no option.
func onFields(run fieldHandler) Handler {
	return func(v *txn.View, out *resp.Writer, args [][]byte) error {
		h, err := open[hash](v, args[0])
		if err != nil {
			return err
		}
		names, err := parseFields(args[1:])
		if err != nil {
			return err
		}
		return run.forEach(v, out, args[0], h, names)
	}
}

// checkStorable refuses a field's expiry while a cluster has nodes that would misread it.
func checkStorable(v *txn.View, expires algorithms.Micros) error {
	if expires != shards.Never && !v.IsUpgraded() {
		return shards.ErrNotUpgraded
	}
	return nil
}

func hexpireCommand(command string, unit timeUnit, argument string) Command {
	run := func(v *txn.View, out *resp.Writer, args [][]byte) error {
		h, err := open[hash](v, args[0])
		if err != nil {
			return err
		}
		expires, err := unit.parseFieldExpiry(args[1], v.Now(), command)
		if err != nil {
			return err
		}
		names, condition, err := parseHexpireOptions(args[2:])
		if err != nil {
			return err
		}
		if err := checkStorable(v, expires); err != nil {
			return err
		}
		return expireField(expires, condition).forEach(v, out, args[0], h, names)
	}
	return Command{
		Name: command, Arity: -6, Access: Writes, Keys: 1, Run: run,
		Usage: "key " + argument + " [NX|XX|GT|LT] " + fieldsUsage, Summary: "Sets when fields expire.",
	}
}

func expireField(expires algorithms.Micros, condition expireCondition) fieldHandler {
	return func(v *txn.View, out *resp.Writer, h *hash, name []byte) bool {
		switch {
		case !h.has(name):
			out.Int(fieldAbsent)
			return false
		case condition.refuses(h.expiryOf(name), expires):
			out.Int(fieldRefused)
			return false
		case expires <= v.Now():
			out.Int(fieldDeleted)
		default:
			out.Int(fieldUpdated)
		}
		h.expire(name, expires, v.Now(), v.Journal())
		return true
	}
}

func httlCommand(command string, unit timeUnit, summary string) Command {
	run := func(v *txn.View, out *resp.Writer, h *hash, name []byte) bool {
		switch expires := h.expiryOf(name); {
		case !h.has(name):
			out.Int(fieldAbsent)
		case expires == shards.Never:
			out.Int(fieldHasNoExpiry)
		default:
			ms := int64(expires / algorithms.Millisecond)
			if !unit.isAbsolute {
				ms = int64((expires - v.Now() + algorithms.Millisecond - 1) / algorithms.Millisecond)
			}
			out.Int((ms + unit.ms - 1) / unit.ms) // up, where TTL rounds to the nearest
		}
		return false
	}
	return Command{Name: command, Arity: -5, Keys: 1, Run: onFields(run), Usage: "key " + fieldsUsage, Summary: summary}
}

func hpersist(v *txn.View, out *resp.Writer, h *hash, name []byte) bool {
	switch {
	case !h.has(name):
		out.Int(fieldAbsent)
		return false
	case h.expiryOf(name) == shards.Never:
		out.Int(fieldHasNoExpiry)
		return false
	}
	out.Int(fieldUpdated)
	h.expire(name, shards.Never, v.Now(), v.Journal())
	return true
}

func hgetDel(v *txn.View, out *resp.Writer, h *hash, name []byte) bool {
	if !h.writeValue(out, name) {
		return false
	}
	h.remove(name, v.Journal())
	return true
}

func hgetEx(v *txn.View, out *resp.Writer, args [][]byte) error {
	h, err := open[hash](v, args[0])
	if err != nil {
		return err
	}
	o, err := hgetExSyntax.parse(args[1:], v.Now())
	if err != nil {
		return err
	}
	if err := checkStorable(v, o.expires); err != nil {
		return err
	}
	get := fieldHandler(func(v *txn.View, out *resp.Writer, h *hash, name []byte) bool {
		if !h.writeValue(out, name) || !o.hasExpiryOption {
			return false
		}
		if o.expires == shards.Never && h.expiryOf(name) == shards.Never {
			return false
		}
		h.expire(name, o.expires, v.Now(), v.Journal())
		return true
	})
	return get.forEach(v, out, args[0], h, o.fields)
}

func hsetEx(v *txn.View, out *resp.Writer, args [][]byte) error {
	o, err := hsetExSyntax.parse(args[1:], v.Now())
	if err != nil {
		return err
	}
	h, err := open[hash](v, args[0])
	if err != nil {
		return err
	}
	if err := checkStorable(v, o.expires); err != nil {
		return err
	}
	for pair := range slices.Chunk(o.fields, 2) {
		if exists := h.has(pair[0]); o.fnx && exists || o.fxx && !exists {
			out.Bool(false)
			return nil
		}
	}
	keepsExpiry := o.hasExpiryOption && o.expires == shards.Never
	for pair := range slices.Chunk(o.fields, 2) {
		h.update(pair[0], pair[1], v.Journal())
		if !keepsExpiry {
			h.expire(pair[0], o.expires, v.Now(), v.Journal())
		}
	}
	out.Bool(true)
	return save(v, args[0], h)
}
