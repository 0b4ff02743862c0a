package command

import (
	"bytes"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// maxMissingNames bounds the names that are counted apart. The rest count as otherMissing,
// and so does what looks like no command.
const maxMissingNames, otherMissing = 100, "(other)"

var commandNameSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z._-]*$`)

// probes are what clients send on connecting, to learn what kind of server they have reached.
// Redis refuses them too, so they are no sign of a command that someone needs.
var probes = [][2]string{
	{"client", "maint_notifications"}, // for Redis Enterprise
	{"client", "capa"},                // for Valkey
	{"sentinel", "masters"},           // from StackExchange.Redis
}

func isProbe(line [][]byte) bool {
	return len(line) > 1 && slices.ContainsFunc(probes, func(probe [2]string) bool {
		return usertext.Is(line[0], probe[0]) && usertext.Is(line[1], probe[1])
	})
}

// missingCommands counts the calls of commands that we lack, by name.
type missingCommands struct {
	mu    sync.Mutex
	calls map[string]int64
}

// noteMissing counts a call of an unknown command, and logs the first of each name.
func (service *Service) noteMissing(words [][]byte, caller string) {
	const maxNameSize = 32
	name := otherMissing
	if unknown := words[len(words)-1]; len(unknown) <= maxNameSize && commandNameSyntax.Match(unknown) {
		name = strings.ToLower(string(bytes.Join(words, []byte("|"))))
	}
	m := &service.missing
	m.mu.Lock()
	if m.calls[name] == 0 && len(m.calls) >= maxMissingNames {
		name = otherMissing
	}
	m.calls[name]++
	isFirst := m.calls[name] == 1
	m.mu.Unlock()
	if isFirst {
		service.Logger.Warn("a command that rlserver lacks was called", slog.String("command", name), slog.String("by", caller))
	}
}

// MissingCommands returns how often each unknown command has been called.
func (service *Service) MissingCommands() map[string]int64 {
	service.missing.mu.Lock()
	defer service.missing.mu.Unlock()
	return maps.Clone(service.missing.calls)
}
