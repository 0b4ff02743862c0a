package keycopy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"
)

// node is one server.
type node struct {
	*redis.Client
	id             string            // in its cluster
	info           map[string]string // as of the dial
	hasFieldExpiry bool
	// Its clock showed clockMs at clockReadAt by ours.
	clockMs     int64
	clockReadAt time.Time
}

func dialNode(ctx context.Context, o *redis.Options) (_ *node, err error) {
	n := &node{Client: redis.NewClient(o)}
	n.info, err = readInfo(ctx, n.Client)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	// With no arguments it is refused either way, but in other words if it is unknown.
	err = n.Do(ctx, "hpttl").Err()
	if err != nil && !isRefusal(err) {
		return nil, errors.Join(err, n.Close())
	}
	n.hasFieldExpiry = !isUnknownCommand(err)
	return n, nil
}

func readInfo(ctx context.Context, client *redis.Client) (map[string]string, error) {
	sections, err := client.InfoMap(ctx).Result()
	info := map[string]string{}
	for _, fields := range sections {
		maps.Copy(info, fields)
	}
	return info, err
}

func (n *node) wrap(err error) error { return fmt.Errorf("%s: %w", n.Options().Addr, err) }

func (n *node) isSameServer(other *node) bool {
	run := n.info["run_id"]
	return n.Options().Addr == other.Options().Addr || run != "" && run == other.info["run_id"]
}

// readClock does so at most once a second, which keeps up with a clock that is being slewed.
func (n *node) readClock(ctx context.Context) error {
	if time.Since(n.clockReadAt) < time.Second {
		return nil
	}
	now, err := n.Time(ctx).Result()
	if err != nil {
		return n.wrap(err)
	}
	n.clockMs, n.clockReadAt = now.UnixMilli(), time.Now()
	return nil
}

// nowMs is the Unix time on the node's own clock, so that the two ends need not agree.
func (n *node) nowMs() int64 { return n.clockMs + time.Since(n.clockReadAt).Milliseconds() }
