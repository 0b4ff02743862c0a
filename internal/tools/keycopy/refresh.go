package keycopy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// transactionsAtOnce is how many are open at a time on a node, each on a connection of its own.
const transactionsAtOnce = 16

// refresh replaces keys that an earlier copy wrote. They share a transaction, or in a cluster one for each slot.
func (j *Job) refresh(ctx context.Context, keys []*key) error {
	groups := map[int][]*key{}
	for _, k := range keys {
		group := 0
		if j.To.owners != nil {
			group = slot.Of([]byte(k.name))
		}
		groups[group] = append(groups[group], k)
	}
	var transactions errgroup.Group
	transactions.SetLimit(transactionsAtOnce)
	for _, group := range groups {
		for keys := range slices.Chunk(group, 2*keysPerScan) { // SCAN may give any number
			transactions.Go(func() error { return j.refreshTogether(ctx, keys) })
		}
	}
	return transactions.Wait()
}

// refreshTogether halves a transaction that one of its keys has spoilt, until that key is alone.
func (j *Job) refreshTogether(ctx context.Context, keys []*key) error {
	n := keys[0].to
	switch err := j.publishIfUnchanged(ctx, n, keys); {
	case !errors.Is(err, errAborted):
		return err
	case len(keys) == 1:
		keys[0].state = kept
		return nil
	}
	for half := range slices.Chunk(keys, (len(keys)+1)/2) {
		if half := filter(half, (*key).isUnderWay); len(half) > 0 {
			if err := j.refreshTogether(ctx, half); err != nil {
				return err
			}
		}
	}
	return nil
}

var errAborted = errors.New("the transaction was aborted")

// publishIfUnchanged reads the keys again under a WATCH, which is what keeps a write from slipping in between.
func (j *Job) publishIfUnchanged(ctx context.Context, n *node, keys []*key) error {
	conn := n.Conn()
	defer func() { _ = conn.Close() }()
	current := make([]*key, len(keys))
	for i, k := range keys {
		current[i] = &key{name: k.name, kind: k.existing.kind, size: k.existing.size, from: n, to: n, isWatched: true}
	}
	if err := n.exchangeOver(conn).read(ctx, current, nil); err != nil {
		return err
	}
	for i, k := range keys {
		if current[i].state == failed && !strings.Contains(current[i].reason, "WRONGTYPE") {
			k.fail(current[i].reason)
			continue
		}
		j.planAgainst(k, current[i])
		if k.plan == compare {
			k.state = kept
		}
	}
	return n.publishTogether(ctx, conn, filter(keys, (*key).isUnderWay), len(keys) == 1)
}

// publishTogether sends a transaction even for no keys, as that ends the WATCH.
func (n *node) publishTogether(ctx context.Context, conn *redis.Conn, keys []*key, isAlone bool) error {
	pipe := conn.Pipeline()
	pipe.Do(ctx, "multi")
	for _, k := range keys {
		k.queueRename(ctx, pipe)
	}
	exec := pipe.Do(ctx, "exec")
	commands, firstErr := pipe.Exec(ctx)
	if err := findFatal(commands, firstErr); err != nil {
		return n.wrap(err)
	}
	for _, k := range keys {
		k.isUnconfirmed = false
	}
	replies, err := exec.Slice()
	switch {
	case len(keys) == 0:
	case err == nil:
		for i, k := range keys {
			k.settle(replies[i*commandsPerRename : (i+1)*commandsPerRename])
		}
	case isAlone && !errors.Is(err, redis.Nil):
		keys[0].failWith(n, firstErr)
	default:
		return errAborted
	}
	return nil
}
