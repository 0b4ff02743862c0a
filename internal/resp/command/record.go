package command

import (
	"github.com/rlserver/rlserver/algorithms"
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
		if isShown {
			service.monitors.feed(appendMonitorLine(nil, began, c.DB, c.Name, line))
		}
		if service.slowlog.keeps(took) {
			service.slowlog.add(slowEntry{began: began, took: took, words: abridge(line), address: c.Name})
		}
	}
}
