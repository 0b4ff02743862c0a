// Package keycopy copies keys between any two servers or clusters that speak the Redis
// protocol, by ordinary commands. It holds one batch of keys at a time.
package keycopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

// keysPerScan is about how many keys make a batch.
const keysPerScan = 256

var errSameKeys = errors.New("the source and the destination are the same")

// Job is one copy.
type Job struct {
	From, To *Endpoint
	// Patterns pick the keys, as SCAN's MATCH does. A key need match only one.
	Patterns []string
	IsDryRun bool
	// Progress is told how many keys have been dealt with.
	Progress func(keys int64)

	report Report
}

// Run returns what was done, also if it had to stop. Each key replaces any of its name.
func (j *Job) Run(ctx context.Context) (*Report, error) {
	if j.From.overlaps(j.To) {
		return nil, errSameKeys
	}
	j.report = Report{Copied: map[string]int64{}, OtherDatabases: j.From.otherDatabases()}
	for _, node := range j.From.primaries {
		for i, pattern := range j.Patterns {
			if err := j.copyMatches(ctx, node, pattern, j.Patterns[:i]); err != nil {
				return &j.report, err
			}
		}
	}
	j.report.MayLoseFieldExpiries = j.report.Copied["hash"] > 0 && j.From.hasFieldExpiries()
	var err error
	if !j.IsDryRun {
		j.report.Evicted, err = j.To.evictionsSinceDial(ctx)
	}
	return &j.report, err
}

// copyMatches leaves out the keys that an earlier pattern has picked.
func (j *Job) copyMatches(ctx context.Context, node primary, pattern string, earlier []string) error {
	isDone := func(name string) bool {
		return slices.ContainsFunc(earlier, func(pattern string) bool { return glob.Match([]byte(pattern), []byte(name)) })
	}
	for cursor := uint64(0); ; {
		names, next, err := node.Scan(ctx, cursor, pattern, keysPerScan).Result()
		if err != nil {
			return fmt.Errorf("listing the keys of %s: %w", node.Options().Addr, err)
		}
		slices.Sort(names)
		if err := j.copyBatch(ctx, slices.DeleteFunc(slices.Compact(names), isDone)); err != nil {
			return err
		}
		j.Progress(j.report.keys)
		if next == 0 {
			return nil
		}
		cursor = next
	}
}

func (j *Job) copyBatch(ctx context.Context, names []string) error {
	keys := make([]*key, len(names))
	for i, name := range names {
		keys[i] = &key{name: name}
	}
	err := j.From.exchange(ctx, keys, (*key).askType)
	if err == nil {
		err = j.From.exchange(ctx, keys, (*key).askSize)
	}
	for err == nil && slices.ContainsFunc(keys, (*key).isUnderWay) {
		err = j.copyPages(ctx, nextRound(keys))
	}
	// What is there of a key that failed would pass for the whole.
	err = errors.Join(err, j.removeParts(context.WithoutCancel(ctx), keys))
	for _, k := range keys {
		j.report.add(k)
	}
	return err
}

// nextRound picks as many unfinished keys as may be read at once.
func nextRound(keys []*key) (round []*key) {
	const mostBytes, usualElementSize = 8 << 20, 256
	size := int64(0)
	for _, k := range keys {
		if k.isUnderWay() && size < mostBytes {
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

// copyPages moves the next page of each key.
func (j *Job) copyPages(ctx context.Context, keys []*key) error {
	err := j.From.exchange(ctx, keys, (*key).readPage)
	if err == nil && !j.IsDryRun {
		err = j.To.exchange(ctx, keys, (*key).writePage)
	}
	if err == nil {
		for _, k := range keys {
			k.endPage()
		}
	}
	return err
}

func (j *Job) removeParts(ctx context.Context, keys []*key) error {
	pipe := j.To.client.Pipeline()
	for _, k := range keys {
		if k.isWritten && k.state != copied {
			pipe.Del(ctx, k.name)
		}
	}
	_, err := pipe.Exec(ctx)
	if err != nil && !isRefusal(err) {
		return fmt.Errorf("the last keys may be incomplete: %w", err)
	}
	return nil
}

// step queues a key's commands. What it returns takes their replies, once all have succeeded.
type step func(k *key, ctx context.Context, pipe redis.Pipeliner) (onReplies func())

// exchange takes a step for each key that is under way, in one round trip. A key whose
// command is refused fails alone.
func (e *Endpoint) exchange(ctx context.Context, keys []*key, take step) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return !k.isUnderWay() })
	pipe, ends, onReplies := e.client.Pipeline(), []int{0}, []func(){}
	for _, k := range keys {
		onReplies = append(onReplies, take(k, ctx, pipe))
		ends = append(ends, pipe.Len())
	}
	commands, err := pipe.Exec(ctx)
	if err != nil && !isRefusal(err) {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	for i, k := range keys {
		for _, cmd := range commands[ends[i]:ends[i+1]] {
			switch err := cmd.Err(); {
			case err == nil || !k.isUnderWay():
			case errors.Is(err, redis.Nil):
				k.state = gone
			case isRefusal(err):
				// Without the key's name, so that like failures are counted together.
				k.fail(e.name + " replied: " + strings.Replace(err.Error(), " "+usertext.Quote([]byte(k.name)), "", 1))
			default:
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
		if k.isUnderWay() {
			onReplies[i]()
		}
	}
	return nil
}

// isRefusal tells a server's reply from a failure to reach it.
func isRefusal(err error) bool { return fault.Is[redis.Error](err) }
