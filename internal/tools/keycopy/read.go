package keycopy

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// pageSize is about how many elements of a collection are read at once.
const pageSize = 512

// replyAbsent is the time to live of what is not there.
const replyAbsent = -2

const tooLarge = "its name or a value is over 1 MiB, which is the most that rlserver takes"

// measure finds each key's type and size.
func (exchange exchanger) measure(ctx context.Context, keys []*key) error {
	if err := exchange(ctx, keys, (*key).askType); err != nil {
		return err
	}
	return exchange(ctx, keys, (*key).askSize)
}

// read goes through keys that have been measured. It calls onPages, unless nil, with those that have a new page.
func (exchange exchanger) read(ctx context.Context, keys []*key, onPages func([]*key) error) error {
	for round := nextRound(keys); len(round) > 0; round = nextRound(keys) {
		if err := exchange(ctx, round, (*key).askPage); err != nil {
			return err
		}
		if err := exchange(ctx, filter(round, (*key).mayHaveFieldExpiries), (*key).askFieldExpiries); err != nil {
			return err
		}
		for _, k := range filter(round, (*key).isUnderWay) {
			k.fingerprint.addPage(k)
			if k.isRead && k.fingerprint.elements == 0 {
				k.state = gone
			}
		}
		if onPages != nil {
			if err := onPages(round); err != nil {
				return err
			}
		}
		for _, k := range round {
			k.page, k.fieldExpiry = nil, nil
		}
	}
	return nil
}

// nextRound picks as many unfinished keys as may be read at once.
func nextRound(keys []*key) (round []*key) {
	const mostBytes, usualElementSize = 8 << 20, 256
	size := int64(0)
	for _, k := range keys {
		if k.isBeingRead() && size < mostBytes {
			round = append(round, k)
			if k.kind == "string" {
				size += k.size
			} else {
				size += min(k.size, pageSize) * usualElementSize
			}
		}
	}
	return round
}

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
	size := queueInt(ctx, pipe, kinds[k.kind].size, k.name)
	return func() {
		k.size = size.Val()
		if len(k.name) > resp.MaxArgumentSize || k.kind == "string" && k.size > resp.MaxArgumentSize {
			k.fail(tooLarge)
		}
	}
}

func queueInt(ctx context.Context, pipe redis.Pipeliner, args ...any) *redis.IntCmd {
	cmd := redis.NewIntCmd(ctx, args...)
	_ = pipe.Process(ctx, cmd) // which only queues it
	return cmd
}

// expiryCommand asks the destination for the very time that was written, and the source for the time that is left.
func (k *key) expiryCommand() string {
	if k.from == k.to {
		return "pexpiretime"
	}
	return "pttl"
}

// expiryFrom reads a reply to expiryCommand.
func (k *key) expiryFrom(reply int64) int64 {
	const latestMs = 9_000_000_000_000 // in 2255, after which rlserver would store another time
	switch {
	case reply < 0:
		return 0
	case k.from == k.to:
		return reply
	}
	return min(k.to.nowMs()+min(reply, latestMs), latestMs)
}

func (k *key) askPage(ctx context.Context, pipe redis.Pipeliner) func() {
	if k.isWatched && k.cursor == 0 {
		pipe.Do(ctx, "watch", k.name)
	}
	elements := k.askElements(ctx, pipe)
	expiry := queueInt(ctx, pipe, k.expiryCommand(), k.name)
	return func() {
		k.page, k.cursor = elements()
		k.isRead, k.expires = k.cursor == 0, k.expiryFrom(expiry.Val())
		switch {
		case expiry.Val() == replyAbsent:
			k.state = gone
		case slices.ContainsFunc(k.page, func(word string) bool { return len(word) > resp.MaxArgumentSize }):
			k.fail(tooLarge)
		}
	}
}

func (k *key) askElements(ctx context.Context, pipe redis.Pipeliner) func() (words []string, cursor uint64) {
	switch k.kind {
	case "string":
		text := pipe.Get(ctx, k.name)
		return func() ([]string, uint64) {
			if errors.Is(text.Err(), redis.Nil) {
				return nil, 0
			}
			return []string{text.Val()}, 0
		}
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

func (k *key) mayHaveFieldExpiries() bool { return k.kind == "hash" && k.from.hasFieldExpiry }

// askFieldExpiries takes out of the page the fields that have expired since it was read.
func (k *key) askFieldExpiries(ctx context.Context, pipe redis.Pipeliner) func() {
	var queued []*redis.IntSliceCmd
	for pairs := range splitForCommands(k.page) {
		args := []any{"h" + k.expiryCommand(), k.name, "fields", len(pairs) / 2}
		for pair := range slices.Chunk(pairs, 2) {
			args = append(args, pair[0])
		}
		cmd := redis.NewIntSliceCmd(ctx, args...)
		_ = pipe.Process(ctx, cmd) // which only queues it
		queued = append(queued, cmd)
	}
	return func() {
		var replies []int64
		for _, cmd := range queued {
			replies = append(replies, cmd.Val()...)
		}
		if len(replies) != len(k.page)/2 {
			k.fail("the expiries of its fields could not be read")
			return
		}
		pairs := k.page
		k.page, k.fieldExpiry = nil, map[string]int64{}
		for i, reply := range replies {
			if reply != replyAbsent {
				k.page = append(k.page, pairs[2*i:2*i+2]...)
			}
			if reply >= 0 {
				k.fieldExpiry[pairs[2*i]] = k.expiryFrom(reply)
			}
		}
	}
}
