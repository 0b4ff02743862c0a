package command

import (
	"bytes"
	"log/slog"
	"maps"
	"regexp"
	"strings"
	"sync"
)

// maxMissingNames bounds the names that are counted apart. The rest count as otherMissing,
// and so does what looks like no command.
const maxMissingNames, otherMissing = 100, "(other)"

var commandNameSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z._-]*$`)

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
