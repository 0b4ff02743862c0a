package server

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/glob"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/shards"
)

// limiterType is what TYPE says of a limiter's key.
const limiterType = "ratelimit"

const errCursor redisError = "ERR invalid cursor"

var errPatternSize = errors.New("a pattern is at most 4096 bytes")

func keyCommands() []*command {
	var (
		key       = []argument{keyArgument}
		keys      = []argument{keyArgument.repeated()}
		pattern   = value("pattern", kindPattern)
		flushMode = []argument{oneOf("flush-type", keyword("ASYNC"), keyword("SYNC")).optional()}
	)
	const looks = flagReadOnly | flagFast

	return inGroup("generic", []*command{
		{name: "del", arity: -2, flags: flagWrite, keys: everyArgument, run: (*conn).del, syntax: keys, summary: "Deletes keys, which resets their limits."},
		{name: "unlink", arity: -2, flags: flagWrite | flagFast, keys: everyArgument, run: (*conn).del, syntax: keys, summary: "Deletes keys, as DEL does."},
		{name: "exists", arity: -2, flags: looks, keys: everyArgument, run: (*conn).exists, syntax: keys, summary: "Counts how many of the keys exist."},
		{name: "type", arity: 2, flags: looks, keys: firstArgument, run: (*conn).keyType, syntax: key, summary: "Replies ratelimit, or none if the key is absent."},
		{name: "ttl", arity: 2, flags: looks, keys: firstArgument, run: timeToLive(1000), syntax: key, summary: "Gives the seconds until a key expires."},
		{name: "pttl", arity: 2, flags: looks, keys: firstArgument, run: timeToLive(1), syntax: key, summary: "Gives the milliseconds until a key expires."},
		{
			name: "scan", arity: -2, flags: flagReadOnly, run: (*conn).scan, summary: "Lists keys a few at a time.",
			syntax: []argument{
				value("cursor", kindInteger), pattern.after("MATCH").optional(),
				value("count", kindInteger).after("COUNT").optional(), value("type", kindString).after("TYPE").optional(),
			},
		},
		{name: "keys", arity: 2, flags: flagReadOnly, run: (*conn).keys, syntax: []argument{pattern}, summary: "Lists all keys that match a pattern."},
		{name: "dbsize", arity: 1, flags: flagReadOnly, run: (*conn).dbSize, summary: "Counts the keys in the selected database."},
		{name: "flushdb", arity: -1, flags: flagWrite, run: (*conn).flushDB, syntax: flushMode, summary: "Deletes the keys of the selected database."},
		{name: "flushall", arity: -1, flags: flagWrite, run: (*conn).flushAll, syntax: flushMode, summary: "Deletes the keys of every database."},
	})
}

// withEntry calls use, under the key's lock, with its entry or nil.
func (c *conn) withEntry(name []byte, use func(entry *shards.Entry, now algorithms.Micros)) error {
	key := c.server.store.Key(c.db, name)
	var locks shards.LockSet
	locks.Add(&key)
	tx := c.server.store.Lock(&locks, c.now)
	defer tx.Unlock()
	entry := new(shards.Entry)
	if !tx.Get(&key, entry) {
		entry = nil
	}
	use(entry, tx.Now())
	return nil
}

// countKeys replies with how many of the keys pass a test, all at one moment.
func (c *conn) countKeys(names [][]byte, passes func(shards.Tx, *shards.Key) bool) error {
	var locks shards.LockSet
	keys := make([]shards.Key, len(names))
	for i, name := range names {
		keys[i] = c.server.store.Key(c.db, name)
		locks.Add(&keys[i])
	}
	tx := c.server.store.Lock(&locks, c.now)
	defer tx.Unlock()
	var count int64
	for i := range keys {
		if passes(tx, &keys[i]) {
			count++
		}
	}
	c.out.Int(count)
	return nil
}

func (c *conn) del(names [][]byte) error { return c.countKeys(names, shards.Tx.Delete) }

func (c *conn) exists(names [][]byte) error {
	return c.countKeys(names, func(tx shards.Tx, key *shards.Key) bool { return tx.Get(key, new(shards.Entry)) })
}

func (c *conn) keyType(args [][]byte) error {
	return c.withEntry(args[0], func(entry *shards.Entry, _ algorithms.Micros) {
		if entry == nil {
			c.out.Status("none")
		} else {
			c.out.Status(limiterType)
		}
	})
}

// lifeMs returns the whole ms after which an entry is gone.
func lifeMs(entry *shards.Entry, now algorithms.Micros) int64 {
	return int64((entry.Expires - now + algorithms.Millisecond - 1) / algorithms.Millisecond)
}

// timeToLive replies in units of so many ms, rounded to nearest as Redis does.
func timeToLive(unitMs int64) func(*conn, [][]byte) error {
	const absent = -2
	return func(c *conn, args [][]byte) error {
		return c.withEntry(args[0], func(entry *shards.Entry, now algorithms.Micros) {
			if entry == nil {
				c.out.Int(absent)
			} else {
				c.out.Int((lifeMs(entry, now) + unitMs/2) / unitMs)
			}
		})
	}
}

func (c *conn) scan(args [][]byte) error {
	cursor, err := strconv.ParseUint(string(args[0]), 10, 64)
	if err != nil {
		return errCursor
	}
	pattern, count, wantsLimiters := []byte("*"), int64(10), true
	for args = args[1:]; len(args) > 0; args = args[2:] {
		switch {
		case len(args) == 1:
			return errSyntax
		case resp.Is(args[0], "MATCH"):
			pattern = args[1]
		case resp.Is(args[0], "TYPE"):
			wantsLimiters = resp.Is(args[1], limiterType)
		case resp.Is(args[0], "COUNT"):
			if count, err = parseInteger(args[1]); err != nil {
				return err
			} else if count < 1 {
				return errSyntax
			}
		default:
			return errSyntax
		}
	}
	names, cursor, err := c.matchKeys(pattern, cursor, int(min(count, maxScanCount)))
	if err != nil {
		return err
	}
	if !wantsLimiters {
		names = nil
	}
	c.out.Array(2)
	c.out.String(strconv.FormatUint(cursor, 10))
	c.writeNames(names)
	return nil
}

func (c *conn) keys(args [][]byte) error {
	const step = 4096
	var all [][]byte
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		names, next, err := c.matchKeys(args[0], cursor, step)
		if err != nil {
			return err
		}
		all, cursor = append(all, names...), next
	}
	c.writeNames(all)
	return nil
}

// matchKeys is one step of a scan. It matches outside the locks, so that a slow
// pattern holds up only its own connection.
func (c *conn) matchKeys(pattern []byte, cursor uint64, count int) (matches [][]byte, next uint64, err error) {
	if len(pattern) > maxPatternSize {
		return nil, 0, errPatternSize
	}
	var names [][]byte
	next = c.server.store.Scan(c.db, cursor, count, c.now, func(name []byte, _ shards.Kind) {
		names = append(names, bytes.Clone(name))
	})
	for _, name := range names {
		if c.server.aborted.Load() {
			return nil, 0, errShutdown
		}
		if glob.Match(pattern, name) {
			matches = append(matches, name)
		}
	}
	return matches, next, nil
}

func (c *conn) writeNames(names [][]byte) {
	c.out.Array(len(names))
	for _, name := range names {
		c.out.Bulk(name)
	}
}

func (c *conn) dbSize([][]byte) error {
	c.out.Int(int64(c.server.store.Count(c.db, c.now)))
	return nil
}

func (c *conn) flushDB(args [][]byte) error { return c.clearDatabases(args, c.db, c.db+1) }

func (c *conn) flushAll(args [][]byte) error { return c.clearDatabases(args, 0, shards.Databases) }

// clearDatabases is always quick: it only lets go of the tables.
func (c *conn) clearDatabases(args [][]byte, from, to int) error {
	if len(args) > 1 || len(args) == 1 && !resp.Is(args[0], "ASYNC") && !resp.Is(args[0], "SYNC") {
		return errSyntax
	}
	var locks shards.LockSet
	locks.AddAll()
	tx := c.server.store.Lock(&locks, c.now)
	defer tx.Unlock()
	for db := from; db < to; db++ {
		tx.Clear(db)
	}
	c.out.OK()
	return nil
}
