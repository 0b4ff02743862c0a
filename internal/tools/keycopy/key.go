package keycopy

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// pageSize is about how many elements of a collection are read at once.
const pageSize = 512

const tooLarge = "its name or a value is over 1 MiB, which is the most that rlserver takes"

// kinds are the types that can be copied, with the commands that measure and extend them.
var kinds = map[string]struct{ size, add string }{
	"string": {"strlen", "set"}, "hash": {"hlen", "hset"}, "list": {"llen", "rpush"}, "set": {"scard", "sadd"}, "zset": {"zcard", "zadd"},
}

type state uint8

const (
	underWay state = iota
	copied
	gone // it expired, or was deleted, before it could be read
	failed
)

// key is one that is being copied.
type key struct {
	name, kind string
	size       int64
	state      state
	reason     string // why it failed

	// page is the words to add to the copy, and cursor where the next begins, or 0 after the last.
	page   []string
	cursor uint64
	// expires is by our own clock, so that the servers' need not agree. It is zero for never.
	expires   time.Time
	isWritten bool
}

func (k *key) isUnderWay() bool { return k.state == underWay }

func (k *key) fail(reason string) { k.state, k.reason = failed, reason }

func (k *key) askType(ctx context.Context, pipe redis.Pipeliner) func() {
	kind := pipe.Type(ctx, k.name)
	return func() {
		k.kind = kind.Val()
		switch _, isKnown := kinds[k.kind]; {
		case k.kind == "none":
			k.state = gone
		case k.kind == "ratelimit":
			k.fail("it belongs to an RL.* command: use rlserver backup and restore for those")
		case !isKnown:
			k.fail("its type is " + k.kind)
		}
	}
}

func (k *key) askSize(ctx context.Context, pipe redis.Pipeliner) func() {
	size := redis.NewIntCmd(ctx, kinds[k.kind].size, k.name)
	_ = pipe.Process(ctx, size) // which only queues it
	return func() {
		k.size = size.Val()
		if len(k.name) > resp.MaxArgumentSize || k.kind == "string" && k.size > resp.MaxArgumentSize {
			k.fail(tooLarge)
		}
	}
}

func (k *key) readPage(ctx context.Context, pipe redis.Pipeliner) func() {
	read := k.askPage(ctx, pipe)
	life := redis.NewIntCmd(ctx, "pttl", k.name)
	_ = pipe.Process(ctx, life)
	return func() {
		k.page, k.cursor = read()
		k.expires = time.Time{}
		switch ms := life.Val(); {
		case ms == -2:
			k.state = gone
		case slices.ContainsFunc(k.page, func(word string) bool { return len(word) > resp.MaxArgumentSize }):
			k.fail(tooLarge)
		case ms >= 0:
			const longestMs = 250 * 365 * 24 * 3600 * 1000 // that a Duration holds
			k.expires = time.Now().Add(time.Duration(min(ms, longestMs)) * time.Millisecond)
		}
	}
}

func (k *key) askPage(ctx context.Context, pipe redis.Pipeliner) func() (words []string, cursor uint64) {
	switch k.kind {
	case "string":
		text := pipe.Get(ctx, k.name)
		return func() ([]string, uint64) { return []string{text.Val()}, 0 }
	case "list":
		elements := pipe.LRange(ctx, k.name, int64(k.cursor), int64(k.cursor)+pageSize-1)
		return func() ([]string, uint64) {
			if len(elements.Val()) < pageSize {
				return elements.Val(), 0
			}
			return elements.Val(), k.cursor + pageSize
		}
	case "hash":
		return pipe.HScan(ctx, k.name, k.cursor, "", pageSize).Val
	case "set":
		return pipe.SScan(ctx, k.name, k.cursor, "", pageSize).Val
	}
	scored := pipe.ZScan(ctx, k.name, k.cursor, "", pageSize)
	return func() ([]string, uint64) {
		words, cursor := scored.Val()
		for pair := range slices.Chunk(words, 2) {
			slices.Reverse(pair) // ZADD takes the score first
		}
		return words, cursor
	}
}

func (k *key) writePage(ctx context.Context, pipe redis.Pipeliner) func() {
	lifeMs := max(1, time.Until(k.expires).Round(time.Millisecond).Milliseconds())
	if k.kind == "string" { // in one command, so that a failure leaves what was there
		command := []any{"set", k.name, k.page[0], "px", lifeMs}
		if k.expires.IsZero() {
			command = command[:3]
		}
		pipe.Do(ctx, command...)
		return func() {}
	}
	if !k.isWritten {
		pipe.Del(ctx, k.name)
	}
	k.isWritten = true
	for rest := k.page; len(rest) > 0; {
		// It ends after an even number of words, as they may be pairs.
		command := []any{kinds[k.kind].add, k.name}
		for size := 0; len(rest) > 0 && (size < resp.MaxArgumentSize && len(command) < resp.MaxArguments/2 || len(command)%2 == 1); rest = rest[1:] {
			command, size = append(command, rest[0]), size+len(rest[0])
		}
		pipe.Do(ctx, command...)
	}
	if k.expires.IsZero() {
		pipe.Persist(ctx, k.name)
	} else {
		pipe.Do(ctx, "pexpire", k.name, lifeMs)
	}
	return func() {}
}

func (k *key) endPage() {
	k.page = nil
	if k.isUnderWay() && k.cursor == 0 {
		k.state = copied
	}
}
