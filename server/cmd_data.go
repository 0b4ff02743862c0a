package server

import (
	"github.com/rlserver/rlserver/internal/compat"
)

// dataCommands puts package compat's commands in the table.
func dataCommands() (commands []*command) {
	flags := [...]commandFlags{
		compat.Reads:  flagReadOnly,
		compat.Writes: flagWrite,
		compat.Walks:  flagReadOnly | flagWalks,
		compat.Clears: flagWrite | flagClears | flagNoScript | flagDangerous,
	}
	for _, data := range compat.Commands() {
		cmd := &command{
			name: data.Name, arity: data.Arity, flags: flagView | flags[data.Access],
			group: data.Group, summary: data.Summary, usage: data.Usage,
			run: func(c *conn, args [][]byte) error { return data.Run(c.view, &c.out, args) },
		}
		if data.Keys != 0 {
			cmd.keys = keySpec{first: 1, last: data.Keys}
		}
		commands = append(commands, cmd)
	}
	return commands
}
