// Package audit logs whatever lifts a limit or changes a bill, with who did it and what it replaced.
package audit

import (
	"iter"
	"log/slog"
	"maps"
	"slices"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// The bounds on what is logged of one file.
const (
	MaxChanges  = 1000
	maxTextSize = 1024
)

// Log writes one record. All have the attribute change, by which a reader can tell them from other lines.
func Log(logger *slog.Logger, message, change string, attrs ...slog.Attr) {
	all := append([]slog.Attr{slog.String("change", change)}, attrs...)
	logger.LogAttrs(marked, slog.LevelInfo, message, all...)
}

// By returns who has made a change, and from where.
func By(user, client string) []slog.Attr {
	return []slog.Attr{slog.String("user", user), slog.String("client", client)}
}

// Settings are the values of a file's parts, by their names. Neither may hold a secret.
type Settings map[string]string

// Change is a setting that differs. Was is empty if it is new, and Now if it has gone.
type Change struct{ Name, Was, Now string }

// Compare returns the changes in the order of their names.
func Compare(old, next Settings) (changes []Change) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	names = slices.DeleteFunc(names, func(name string) bool { return old[name] == next[name] })
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		changes = append(changes, Change{Name: name, Was: old[name], Now: next[name]})
	}
	return changes
}

// LogReload writes a record for each of the first MaxChanges changes. The origin says where they came from.
func LogReload(logger *slog.Logger, changes iter.Seq[Change], origin ...slog.Attr) {
	logged := 0
	for c := range changes {
		if logged == MaxChanges {
			Log(logger, "changed more settings than are logged", "reload", origin...)
			return
		}
		attrs := []slog.Attr{Text("name", c.Name), Text("was", c.Was), Text("now", c.Now)}
		Log(logger, "changed a setting", "reload", append(attrs, origin...)...)
		logged++
	}
}

// Text returns an attribute that is safe for a terminal, and cut short if it is long.
func Text(key, value string) slog.Attr {
	if len(value) > maxTextSize {
		value = value[:maxTextSize] + "..."
	}
	return slog.String(key, usertext.EscapeAll(value))
}
