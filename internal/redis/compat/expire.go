package compat

import (
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

const (
	errExpireNX   resp.Error = "ERR NX and XX, GT or LT options at the same time are not compatible"
	errExpireGTLT resp.Error = "ERR GT and LT options at the same time are not compatible"
)

// timeUnit is a way to give an expiry.
type timeUnit struct {
	ms         int64
	isAbsolute bool
}

var (
	inSeconds      = timeUnit{ms: 1000}
	inMilliseconds = timeUnit{ms: 1}
	atSeconds      = timeUnit{ms: 1000, isAbsolute: true}
	atMilliseconds = timeUnit{ms: 1, isAbsolute: true}
)

var expiryCommands = []Command{
	expireCommand("expire", inSeconds, "seconds"),
	expireCommand("pexpire", inMilliseconds, "milliseconds"),
	expireCommand("expireat", atSeconds, "unix-time-seconds"),
	expireCommand("pexpireat", atMilliseconds, "unix-time-milliseconds"),
	{Name: "persist", Arity: 2, Access: Writes, Keys: 1, Run: persist, Usage: "key", Summary: "Removes a key's expiry."},
	{Name: "ttl", Arity: 2, Keys: 1, Run: inSeconds.timeToLive, Usage: "key", Summary: "Gives the seconds until a key expires."},
	{Name: "pttl", Arity: 2, Keys: 1, Run: inMilliseconds.timeToLive, Usage: "key", Summary: "Gives the milliseconds until a key expires."},
	{Name: "expiretime", Arity: 2, Keys: 1, Run: atSeconds.timeToLive, Usage: "key", Summary: "Gives the Unix time at which a key expires."},
	{Name: "pexpiretime", Arity: 2, Keys: 1, Run: atMilliseconds.timeToLive, Usage: "key", Summary: "Gives that time in milliseconds."},
}

const expiryUsage = "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

// unitNamed returns the unit of an option such as EX, or the zero unit.
func unitNamed(option []byte) timeUnit {
	switch {
	case usertext.Is(option, "EX"):
		return inSeconds
	case usertext.Is(option, "PX"):
		return inMilliseconds
	case usertext.Is(option, "EXAT"):
		return atSeconds
	case usertext.Is(option, "PXAT"):
		return atMilliseconds
	}
	return timeUnit{}
}

// expiryOption is such an option and its value. Its unit is zero if there is none.
type expiryOption struct {
	unit   timeUnit
	expiry []byte
}

func (o expiryOption) moment(v *txn.View, command string, otherwise algorithms.Micros) (algorithms.Micros, error) {
	if o.unit.ms == 0 {
		return otherwise, nil
	}
	n, err := resp.ParseInt(o.expiry)
	if err != nil {
		return 0, err
	}
	expires, ok := o.unit.moment(n, v.Now())
	if !ok || n <= 0 {
		return 0, expireTimeError(command)
	}
	return expires, nil
}

func expireTimeError(command string) error {
	return resp.Error("ERR invalid expire time in '" + command + "' command")
}

// moment returns the time that n of the unit stands for, unless Redis would
// find that it overflows.
func (u timeUnit) moment(n int64, now algorithms.Micros) (algorithms.Micros, bool) {
	if u.isAbsolute {
		now = 0
	}
	if n > (math.MaxInt64-int64(now/algorithms.Millisecond))/u.ms || n < math.MinInt64/u.ms {
		return 0, false
	}
	const mostMs = int64(shards.Never / algorithms.Millisecond)
	ms := max(-mostMs, min(n*u.ms, mostMs))
	return min(now+algorithms.Micros(ms)*algorithms.Millisecond, shards.Never-1), true
}

// expireCondition is the options of EXPIRE.
type expireCondition struct{ nx, xx, gt, lt bool }

func parseExpireCondition(options [][]byte) (c expireCondition, err error) {
	for _, option := range options {
		switch {
		case usertext.Is(option, "NX"):
			c.nx = true
		case usertext.Is(option, "XX"):
			c.xx = true
		case usertext.Is(option, "GT"):
			c.gt = true
		case usertext.Is(option, "LT"):
			c.lt = true
		default:
			return c, resp.Error("ERR Unsupported option " + usertext.Escape(option))
		}
	}
	switch {
	case c.nx && (c.xx || c.gt || c.lt):
		err = errExpireNX
	case c.gt && c.lt:
		err = errExpireGTLT
	}
	return c, err
}

func (c expireCondition) refuses(old, updated algorithms.Micros) bool {
	later := updated/algorithms.Millisecond - old/algorithms.Millisecond // as finely as Redis can tell
	return c.nx && old != shards.Never || c.xx && old == shards.Never || c.gt && later <= 0 || c.lt && later >= 0
}

func expireCommand(name string, unit timeUnit, argument string) Command {
	run := func(v *txn.View, out *resp.Writer, args [][]byte) error {
		condition, err := parseExpireCondition(args[2:])
		if err != nil {
			return err
		}
		n, err := resp.ParseInt(args[1])
		if err != nil {
			return err
		}
		expires, ok := unit.moment(n, v.Now())
		if !ok {
			return expireTimeError(name)
		}
		s := v.Slot(args[0])
		applies := s.Exists() && !condition.refuses(s.KeyExpires(), expires)
		if applies {
			setExpiry(v, s, expires)
		}
		out.Bool(applies)
		return nil
	}
	return Command{Name: name, Arity: -3, Access: Writes, Keys: 1, Run: run, Usage: "key " + argument + " [NX|XX|GT|LT]", Summary: "Sets when a key expires."}
}

func setExpiry(v *txn.View, s *txn.Slot, expires algorithms.Micros) {
	v.Set(s, withExpiry(s.Entry, expires))
}

// withExpiry gives an entry its key's expiry. A hash ends sooner if all its fields do, so that
// the store frees it as it does any other key. See txn.Slot.KeyExpires.
func withExpiry(entry shards.Entry, expires algorithms.Micros) shards.Entry {
	entry.Expires = expires
	if h, ok := entry.State.Object.(*hash); ok {
		entry.State.Words[0] = 0
		if last := h.lastExpiry(); last < expires {
			entry.Expires, entry.State.Words[0] = last, uint64(expires)
		}
	}
	return entry
}

func persist(v *txn.View, out *resp.Writer, args [][]byte) error {
	s := v.Slot(args[0])
	applies := s.Exists() && s.KeyExpires() != shards.Never
	if applies {
		setExpiry(v, s, shards.Never)
	}
	out.Bool(applies)
	return nil
}

func (u timeUnit) timeToLive(v *txn.View, out *resp.Writer, args [][]byte) error {
	life := v.LifeMs(args[0])
	if life > 0 && u.isAbsolute {
		life = int64(v.Slot(args[0]).KeyExpires() / algorithms.Millisecond)
	}
	if life > 0 {
		life = (life + u.ms/2) / u.ms
	}
	out.Int(life)
	return nil
}
