package keycopy

import (
	"context"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"
)

// listLibraries returns the code of each library of functions that matches, by its name.
func (n *node) listLibraries(ctx context.Context, pattern string) (map[string]string, error) {
	listed, err := n.FunctionList(ctx, redis.FunctionListQuery{LibraryNamePattern: pattern, WithCode: true}).Result()
	libraries := map[string]string{}
	for _, library := range listed {
		libraries[library.Name] = library.Code
	}
	return libraries, err
}

// copyLibraries puts those of any of the source's primaries on all of the destination's.
func (j *Job) copyLibraries(ctx context.Context) error {
	libraries := map[string]string{}
	for _, n := range j.From.primaries {
		switch listed, err := n.listLibraries(ctx, "*"); {
		case err == nil:
			maps.Copy(libraries, listed)
		case !isRefusal(err):
			return n.wrap(err)
		case !isUnknownCommand(err):
			j.report.UnlistedLibraries = err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		if err := j.copyLibrary(ctx, name, libraries[name]); err != nil {
			return err
		}
	}
	return nil
}

// copyLibrary changes no node unless it may change them all.
func (j *Job) copyLibrary(ctx context.Context, name, code string) error {
	historyName, outcome := "\x00library\x00"+name, same
	isAnywhere := false
	for _, n := range j.To.primaries {
		listed, err := n.listLibraries(ctx, name)
		if err != nil {
			return j.failLibrary(name, n, err)
		}
		old, exists := listed[name]
		isAnywhere = isAnywhere || exists
		switch {
		case old == code:
		case exists && !j.Replaces && !j.history.has(historyName, xxhash.Sum64String(old), 0):
			j.history.markChanged(historyName)
			j.report.Libraries.add(name, "library", kept, "")
			return nil
		default:
			outcome = copied
		}
	}
	if !isAnywhere && !j.Replaces && j.history.expects(historyName, 0) {
		outcome = deleted
	}
	entry := historyEntry{digest: xxhash.Sum64String(code)}
	if outcome == copied && !j.IsDryRun {
		j.history.addUnconfirmed(historyName, entry)
		for _, n := range j.To.primaries {
			if err := j.loadLibrary(ctx, n, name, code, historyName); err != nil {
				return j.failLibrary(name, n, err)
			}
		}
	}
	if outcome != deleted && j.history.has(historyName, entry.digest, 0) {
		j.history.add(historyName, entry)
	}
	j.report.Libraries.add(name, "library", outcome, "")
	return nil
}

// loadLibrary looks again first, since one node of rlserver loads a library for its whole cluster.
func (j *Job) loadLibrary(ctx context.Context, n *node, name, code, historyName string) error {
	listed, err := n.listLibraries(ctx, name)
	switch old, exists := listed[name]; {
	case err != nil || old == code:
		return err
	case j.Replaces || exists && j.history.has(historyName, xxhash.Sum64String(old), 0):
		return n.FunctionLoadReplace(ctx, code).Err()
	}
	return n.FunctionLoad(ctx, code).Err()
}

// failLibrary returns an error only if the copy must stop.
func (j *Job) failLibrary(name string, n *node, err error) error {
	if !isRefusal(err) {
		return n.wrap(err)
	}
	j.report.Libraries.add(name, "library", failed, n.Options().Addr+" replied: "+err.Error())
	return nil
}
