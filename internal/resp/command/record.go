package command

import (
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// Record implements frontend.Record.
func (service *Service) Record(c *engine.Caller, began algorithms.Micros) (show func(words ...string)) {
	c.Tally.Commands++
	service.Engine.Report(c)
	took := service.Engine.Now() - began
	isShown := service.monitors.areWatching() && !c.WasForwarded // or its owner has shown it
	if !isShown && !service.slowlog.keeps(took) {
		return nil
	}
	return func(words ...string) {
		line := make([][]byte, len(words))
		for i, word := range words {
			line[i] = []byte(word)
		}
		line = service.withoutSecrets(line)
		if isShown {
			service.monitors.feed(appendMonitorLine(nil, began, c.DB, c.Name, line))
		}
		if service.slowlog.keeps(took) {
			service.slowlog.add(slowEntry{began: began, took: took, words: abridge(line), address: c.Name})
		}
	}
}

// withoutSecrets returns a command's words as MONITOR and SLOWLOG may show them.
func (service *Service) withoutSecrets(line [][]byte) [][]byte {
	const policyAt, afterSubject = 1, 2
	if len(line) < 3 || len(service.Engine.Policies.Load().Secret()) == 0 {
		return line
	}
	policyName, subjectAt := line[policyAt], 0
	switch strings.ToUpper(string(line[0])) {
	case "RL.CHECK", "RL.INSPECT", "RL.RESET", "RL.ASSIGN", "RL.UNASSIGN", "RL.GRANT", "RL.REPORT":
		policyName, subjectAt = line[afterSubject], 1
	case "RL.PURGE":
		if _, isOne := glob.Literal(line[2]); isOne {
			subjectAt = 2
		}
	case "RL.USAGE":
		subjectAt = 1 + slices.IndexFunc(line[:len(line)-1], func(word []byte) bool { return usertext.Is(word, "SUBJECT") })
	}
	if subjectAt > 0 {
		line = slices.Clone(line)
		line[subjectAt] = service.Engine.Shown(policyName, line[subjectAt])
	}
	return line
}
