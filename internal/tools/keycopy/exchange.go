package keycopy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

// step queues a key's commands. What it returns, unless nil, takes their replies once all have succeeded.
type step func(k *key, ctx context.Context, pipe redis.Pipeliner) (onReplies func())

// exchanger takes a step for each key that is under way, in one round trip. A key whose command is refused fails alone.
type exchanger func(ctx context.Context, keys []*key, take step) error

func (e *Endpoint) exchange(ctx context.Context, keys []*key, take step) error {
	byOwner := map[*node][]*key{}
	for _, k := range keys {
		owner := e.ownerOf(k.name)
		byOwner[owner] = append(byOwner[owner], k)
	}
	var nodes errgroup.Group
	for owner, keys := range byOwner {
		nodes.Go(func() error { return owner.exchangeOver(owner.Client)(ctx, keys, take) })
	}
	return nodes.Wait()
}

func (n *node) exchangeOver(conn interface{ Pipeline() redis.Pipeliner }) exchanger {
	return func(ctx context.Context, keys []*key, take step) error {
		keys = filter(keys, (*key).isUnderWay)
		pipe, ends, onReplies := conn.Pipeline(), []int{0}, []func(){}
		for _, k := range keys {
			onReplies = append(onReplies, take(k, ctx, pipe))
			ends = append(ends, pipe.Len())
		}
		commands, err := pipe.Exec(ctx)
		if err := findFatal(commands, err); err != nil {
			return n.wrap(err)
		}
		for i, k := range keys {
			for _, cmd := range commands[ends[i]:ends[i+1]] {
				if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
					k.failWith(n, err)
					break
				}
			}
			if k.isUnderWay() && onReplies[i] != nil {
				onReplies[i]()
			}
		}
		return nil
	}
}

// findFatal returns an error of a pipeline that is not about one key.
func findFatal(commands []redis.Cmder, err error) error {
	isOfACommand := false
	for _, cmd := range commands {
		switch err := cmd.Err(); {
		case err == nil:
		case !isRefusal(err):
			return err
		case redis.HasErrorPrefix(err, "MOVED "), redis.HasErrorPrefix(err, "ASK "):
			return errSlotsMoved
		default:
			isOfACommand = true
		}
	}
	if isOfACommand && isRefusal(err) {
		return nil
	}
	return err // such as a refused login, after which no command was sent
}

// failWith leaves the key's names out of the reason, so that like failures are counted together.
func (k *key) failWith(n *node, refusal error) {
	reason := refusal.Error()
	for _, name := range []string{k.staged, k.name} {
		reason = strings.Replace(reason, " "+usertext.Quote([]byte(name)), "", 1)
	}
	k.fail(n.Options().Addr + " replied: " + reason)
}

// isRefusal tells a server's reply from a failure to reach it.
func isRefusal(err error) bool { return fault.Is[redis.Error](err) }

func isUnknownCommand(err error) bool { return redis.HasErrorPrefix(err, "unknown command") }

func filter(keys []*key, keep func(*key) bool) []*key {
	return slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return !keep(k) })
}
