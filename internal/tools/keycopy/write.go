package keycopy

import (
	"context"
	"crypto/rand"
	"iter"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/slot"
)

// A key is built up under a name of its own, and renamed once it is whole. So no client ever
// sees a part of one, and a copy that fails leaves what was there.

// stagedLife is how long a part lasts if the copy dies before it can remove it.
const stagedLife = 10 * time.Minute

const (
	partLost        = "the destination lost it before it was whole"
	noFieldExpiries = "its fields have expiries, which the destination does not support"
)

// stagedName is new each time. It lies in the key's slot, and begins as the key does for the sake of ACLs.
func stagedName(name string, isCluster bool) string {
	const maxPrefix = 1024
	prefix, suffix := name[:min(len(name), maxPrefix)], ":rlserver-copy:"+rand.Text()
	if wanted := slot.Of([]byte(name)); isCluster && slot.Of([]byte(prefix+suffix)) != wanted {
		prefix, _, _ = strings.Cut(prefix, "{")
		prefix += "{" + string(slot.Tag(wanted)) + "}"
	}
	return prefix + suffix
}

// splitForCommands yields as many words at a time as one command takes, and never parts a pair.
func splitForCommands(words []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		start, size := 0, 0
		for i, word := range words {
			size += len(word)
			count := i + 1 - start
			isFull := size >= resp.MaxArgumentSize || count >= resp.MaxArguments/2
			if isFull && count%2 == 0 || i == len(words)-1 {
				if !yield(words[start : i+1]) {
					return
				}
				start, size = i+1, 0
			}
		}
	}
}

func (k *key) stagePage(ctx context.Context, pipe redis.Pipeliner) func() {
	if len(k.fieldExpiry) > 0 && !k.to.hasFieldExpiry {
		k.fail(noFieldExpiries)
		return nil
	}
	for words := range splitForCommands(k.page) {
		args := []any{kinds[k.kind].add, k.staged}
		for _, word := range words {
			args = append(args, word)
		}
		pipe.Do(ctx, args...)
		k.adds++
		if k.adds == 1 {
			pipe.PExpire(ctx, k.staged, stagedLife)
		}
	}
	// If the part was evicted or flushed, a later command has begun it again, with no expiry.
	var life *redis.IntCmd
	if k.adds > 1 {
		life = queueInt(ctx, pipe, "pttl", k.staged)
		pipe.PExpire(ctx, k.staged, stagedLife)
	}
	for field, expires := range k.fieldExpiry {
		pipe.Do(ctx, "hpexpireat", k.staged, expires, "fields", 1, field)
	}
	return func() {
		if life != nil && life.Val() < 0 {
			k.fail(partLost)
		}
	}
}

// publish gives a whole key its expiry and its name, in one step.
func (k *key) publish(ctx context.Context, pipe redis.Pipeliner) func() {
	pipe.Do(ctx, "multi")
	k.queueRename(ctx, pipe)
	exec := pipe.Do(ctx, "exec")
	return func() {
		if replies, err := exec.Slice(); err != nil {
			k.failWith(k.to, err)
		} else {
			k.settle(replies)
		}
	}
}

const commandsPerRename = 2

func (k *key) queueRename(ctx context.Context, pipe redis.Pipeliner) {
	k.isUnconfirmed = true
	if k.expires == 0 {
		pipe.Do(ctx, "persist", k.staged)
	} else {
		pipe.Do(ctx, "pexpireat", k.staged, k.expires)
	}
	if k.plan == create {
		pipe.Do(ctx, "renamenx", k.staged, k.name)
	} else {
		pipe.Do(ctx, "rename", k.staged, k.name)
	}
}

// settle takes the replies to queueRename's commands.
func (k *key) settle(replies []any) {
	var err error
	for _, reply := range replies {
		if refusal, ok := reply.(error); ok && err == nil {
			err = refusal
		}
	}
	switch {
	case redis.HasErrorPrefix(err, "no such key") && k.hasExpired():
		k.state = gone
	case redis.HasErrorPrefix(err, "no such key"):
		k.fail(partLost)
	case err != nil:
		k.failWith(k.to, err)
	case replies[len(replies)-1] == int64(0):
		k.state = kept
	default:
		k.state, k.staged = copied, ""
	}
}

func (k *key) hasExpired() bool {
	endMs := k.fingerprint.endMs()
	return endMs != 0 && endMs <= k.to.nowMs()+toleranceMs
}

// removeStaged deletes the parts that were not published.
func (e *Endpoint) removeStaged(ctx context.Context, keys []*key) error {
	var parts []*key
	for _, k := range keys {
		if k.staged != "" && k.adds > 0 {
			parts = append(parts, &key{name: k.staged})
		}
	}
	return e.exchange(ctx, parts, func(part *key, ctx context.Context, pipe redis.Pipeliner) func() {
		pipe.Del(ctx, part.name)
		return nil
	})
}
