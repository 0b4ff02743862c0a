package command

import (
	"github.com/rlserver/rlserver/internal/redis/compat"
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
			run: func(s *Session, args [][]byte) error { return data.Run(s.view, &s.out, args) },
		}
		if data.Access == compat.Clears {
			cmd.run = auditedFlush(cmd.name, cmd.run)
		}
		switch {
		case data.Keys == compat.EveryOtherKey:
			cmd.keys = keySpec{first: 1, last: -1, skip: 1, find: everyOtherArgument}
		case data.Keys != 0:
			cmd.keys = keySpec{first: 1, last: data.Keys, countAt: data.CountAt, find: data.FindKeys}
		}
		if data.IsHeavy {
			cmd.flags |= flagHeavy
		} else if data.Keys != 0 {
			cmd.flags |= flagLight
		}
		if data.Keys == 1 && !data.IsHeavy && (data.Group == "generic" || data.Group == "string") { // a collection may be large
			cmd.flags |= flagQuick
		}
		commands = append(commands, cmd)
	}
	return commands
}

func everyOtherArgument(args [][]byte) (keys [][]byte, _ error) {
	for i := 0; i < len(args); i += 2 {
		keys = append(keys, args[i])
	}
	return keys, nil
}
