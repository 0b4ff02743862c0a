// Package keycopy copies keys and libraries of functions between any two servers or clusters that
// speak the Redis protocol, by ordinary commands. It holds one batch of keys at a time.
package keycopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/base/glob"
)

// keysPerScan is about how many keys make a batch.
const keysPerScan = 256

var errSameKeys = errors.New("the source and the destination are the same")

// Job is one copy. A key arrives whole or not at all. Unless the job Replaces, it takes
// the place only of one that an earlier copy wrote, and that has not changed since. Deletion is a change.
type Job struct {
	From, To *Endpoint
	// Patterns pick the keys, as SCAN's MATCH does. A key need match only one.
	Patterns       []string
	IsDryRun       bool
	Replaces       bool
	SkipsLibraries bool
	// HistoryDir is where copies note what they have written.
	HistoryDir string
	// Progress is told how many keys have been dealt with.
	Progress func(keys int64)

	history *history
	report  Report
}

// Run returns what was done, also if it had to stop.
func (j *Job) Run(ctx context.Context) (*Report, error) {
	if j.From.overlaps(j.To) {
		return nil, errSameKeys
	}
	file := findHistoryFile(j.HistoryDir, j.From, j.To)
	j.history = file.load()
	j.report = Report{
		Keys:           Tally{Copied: map[string]int64{}},
		Libraries:      Tally{Copied: map[string]int64{}},
		OtherDatabases: j.From.otherDatabases(),
	}
	err := j.copyAll(ctx)
	if !j.IsDryRun {
		j.report.UnsavedHistory = file.save(j.history)
	}
	return &j.report, err
}

func (j *Job) copyAll(ctx context.Context) error {
	if !j.SkipsLibraries { // first, so that the keys are as fresh as can be at the end
		if err := j.copyLibraries(ctx); err != nil {
			return err
		}
	}
	for _, n := range j.From.primaries {
		for i, pattern := range j.Patterns {
			if err := j.copyMatches(ctx, n, pattern, j.Patterns[:i]); err != nil {
				return err
			}
		}
	}
	_, err := j.From.checkSinceDial(ctx)
	if err == nil && !j.IsDryRun {
		j.report.Evicted, err = j.To.checkSinceDial(ctx)
	}
	return err
}

// copyMatches leaves out the keys that an earlier pattern has picked.
func (j *Job) copyMatches(ctx context.Context, n *node, pattern string, earlier []string) error {
	isDone := func(name string) bool {
		return slices.ContainsFunc(earlier, func(pattern string) bool { return glob.Match([]byte(pattern), []byte(name)) })
	}
	for cursor := uint64(0); ; {
		names, next, err := n.Scan(ctx, cursor, pattern, keysPerScan).Result()
		if err != nil {
			return fmt.Errorf("listing the keys of %w", n.wrap(err))
		}
		slices.Sort(names)
		if err := j.copyBatch(ctx, slices.DeleteFunc(slices.Compact(names), isDone)); err != nil {
			return err
		}
		j.Progress(j.report.Keys.total)
		if next == 0 {
			return nil
		}
		cursor = next
	}
}

func (j *Job) copyBatch(ctx context.Context, names []string) error {
	keys, source := make([]*key, len(names)), exchanger(j.From.exchange)
	for i, name := range names {
		keys[i] = &key{name: name, from: j.From.ownerOf(name), to: j.To.ownerOf(name)}
		if err := keys[i].to.readClock(ctx); err != nil {
			return err
		}
	}
	err := source.measure(ctx, keys)
	if err == nil {
		err = j.planFor(ctx, filter(keys, (*key).isUnderWay))
	}
	if err == nil {
		err = source.read(ctx, keys, func(round []*key) error { return j.writePages(ctx, round) })
	}
	removeErr := j.To.removeStaged(context.WithoutCancel(ctx), keys)
	for _, k := range keys {
		j.record(k)
	}
	return cmp.Or(err, removeErr)
}

// planFor reads what the destination has by the keys' names.
func (j *Job) planFor(ctx context.Context, keys []*key) error {
	if j.Replaces {
		for _, k := range keys {
			k.plan = overwrite
		}
		return nil
	}
	existing, destination := make([]*key, len(keys)), exchanger(j.To.exchange)
	for i, k := range keys {
		k.existing = &key{name: k.name, from: k.to, to: k.to}
		existing[i] = k.existing
	}
	if err := destination.measure(ctx, existing); err != nil {
		return err
	}
	if err := destination.read(ctx, existing, nil); err != nil {
		return err
	}
	for _, k := range keys {
		j.planAgainst(k, k.existing)
		if k.plan == refresh { // which settles a write that was unconfirmed
			j.history.add(k.name, entryFor(&k.existing.fingerprint))
		}
	}
	return nil
}

// planAgainst takes what the destination has by the key's name. It only reads the history.
func (j *Job) planAgainst(k, old *key) {
	switch nowMs := k.to.nowMs(); {
	case old.state == gone && j.history.expects(k.name, nowMs):
		k.state = deleted
	case old.state == gone:
		k.plan = create
	case old.kind == "": // it would not even say whether it has one
		k.fail(old.reason)
	case old.state == failed:
		k.state = kept
	case j.history.has(k.name, old.fingerprint.digest(), nowMs):
		k.plan = refresh
	default:
		k.plan = compare
	}
}

// writePages stages the page that each key has, and publishes the keys that are then whole.
func (j *Job) writePages(ctx context.Context, keys []*key) error {
	for _, k := range filter(keys, (*key).isWhole) {
		switch {
		case (k.plan == compare || k.plan == refresh) && k.fingerprint.resembles(&k.existing.fingerprint):
			k.state = same
		case k.plan == compare:
			k.state = kept
		case j.IsDryRun:
			k.state = copied
		}
	}
	if j.IsDryRun {
		return nil
	}
	keys = filter(keys, func(k *key) bool { return k.isUnderWay() && k.plan != compare })
	for _, k := range keys {
		if k.staged == "" {
			k.staged = stagedName(k.name, j.To.owners != nil)
		}
	}
	if err := j.To.exchange(ctx, keys, (*key).stagePage); err != nil {
		return err
	}
	return j.publish(ctx, filter(keys, (*key).isWhole))
}

func (j *Job) publish(ctx context.Context, keys []*key) error {
	needsNoWatch := func(k *key) bool { return k.plan != refresh }
	if err := j.To.exchange(ctx, filter(keys, needsNoWatch), (*key).publish); err != nil {
		return err
	}
	return j.refresh(ctx, filter(keys, (*key).isUnderWay))
}

func (j *Job) record(k *key) {
	if k.isUnderWay() && k.isUnconfirmed {
		k.state = unconfirmed
	}
	j.report.Keys.add(k.name, k.kind, k.state, k.reason)
	switch {
	case k.state == copied:
		j.history.add(k.name, entryFor(&k.fingerprint))
	case k.state == unconfirmed:
		j.history.addUnconfirmed(k.name, entryFor(&k.fingerprint))
	case k.state == kept, k.plan == compare:
		j.history.markChanged(k.name)
	}
}
