package command

import (
	"errors"
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
)

const (
	errGetKeysCommand resp.Error = "ERR Invalid command specified"
	errGetKeysNone    resp.Error = "ERR The command has no key arguments"
	errGetKeysArity   resp.Error = "ERR Invalid number of arguments specified for command"
)

func commandSubcommands() []*command {
	return []*command{
		{name: "count", arity: 2, run: commandCount, summary: "Counts the commands."},
		{name: "list", arity: 2, run: commandList, summary: "Names the commands."},
		{name: "info", arity: -2, run: commandInfo, usage: "[name ...]", summary: "Gives commands' arity, flags and key positions."},
		{name: "docs", arity: -2, run: commandDocs, usage: "[name ...]", summary: "Gives commands' summaries and arguments."},
		{name: "getkeys", arity: -3, run: commandGetKeys, usage: "command [arg ...]", summary: "Picks the keys out of a command."},
	}
}

func commandCount(s *Session, _ [][]byte) error {
	s.out.Int(int64(len(s.service.table.all)))
	return nil
}

func commandList(s *Session, _ [][]byte) error {
	s.out.Array(len(s.service.table.byIndex))
	for _, cmd := range s.service.table.byIndex {
		s.out.String(cmd.name)
	}
	return nil
}

// asked returns the named commands, with nil for an unknown name; or all of them.
func (t *commandTable) asked(names [][]byte) ([]*command, error) {
	switch {
	case len(names) == 0:
		return t.all, nil
	case len(names) > maxNamesAsked:
		return nil, errTooManyNames
	}
	commands := make([]*command, len(names))
	for i, name := range names {
		commands[i] = t.byName.find(name)
	}
	return commands, nil
}

func commandInfo(s *Session, names [][]byte) error {
	commands, err := s.service.table.asked(names)
	if err == nil {
		writeCommandInfos(&s.out, commands)
	}
	return err
}

func writeCommandInfos(out *resp.Writer, commands []*command) {
	out.Array(len(commands))
	for _, cmd := range commands {
		if cmd == nil {
			out.Null()
			continue
		}
		out.Array(10)
		out.String(cmd.name)
		out.Int(int64(cmd.arity))
		writeWords(out, cmd.flagNames()...)
		out.Int(int64(cmd.keys.first))
		out.Int(int64(cmd.keys.last))
		out.Int(int64(min(cmd.keys.first, 1) + cmd.keys.skip)) // the step between keys
		writeWords(out, cmd.categories()...)
		writeWords(out) // tips
		writeKeySpecs(out, cmd)
		writeCommandInfos(out, cmd.subcommands)
	}
}

func writeWords(out *resp.Writer, words ...string) {
	out.Set(len(words))
	for _, word := range words {
		out.Status(word)
	}
}

// word is something to say of a command if it applies.
type word struct {
	text    string
	applies bool
}

func thatApply(words ...word) (texts []string) {
	for _, w := range words {
		if w.applies {
			texts = append(texts, w.text)
		}
	}
	return texts
}

// isWrite is as Redis has it, where an edit of the libraries is one, and SCRIPT LOAD is not.
func (cmd *command) isWrite() bool {
	return cmd.is(flagWrite) || cmd.is(flagClears) && cmd.is(flagKeepsScript)
}

func (cmd *command) flagNames() []string {
	return thatApply(
		word{"write", cmd.isWrite()}, word{"readonly", cmd.is(flagReadOnly)}, word{"admin", cmd.is(flagAdmin)},
		word{"noscript", cmd.is(flagNoScript)}, word{"no_auth", cmd.is(flagLogsIn)}, word{"fast", cmd.is(flagFast)}, word{"movablekeys", cmd.keys.find != nil && cmd.keys.skip == 0})
}

func (cmd *command) categories() []string {
	return thatApply(
		word{"@keyspace", cmd.group == "generic"}, word{"@read", cmd.is(flagReadOnly)}, word{"@write", cmd.isWrite()},
		word{"@admin", cmd.is(flagAdmin)}, word{"@dangerous", cmd.is(flagAdmin | flagDangerous)}, word{"@fast", cmd.is(flagFast)}, word{"@slow", !cmd.is(flagFast)},
		word{"@connection", cmd.group == "connection"})
}

func writeKeySpecs(out *resp.Writer, cmd *command) {
	keys := cmd.keys
	if !cmd.hasKeys() {
		out.Set(0)
		return
	}
	search := func(name, kind string, fields int) {
		out.String(name)
		out.Map(2)
		out.Pair("type", kind)
		out.String("spec")
		out.Map(fields)
	}
	writes := cmd.is(flagWrite | flagScript)
	out.Set(1)
	out.Map(3)
	out.String("flags")
	writeWords(out, thatApply(
		word{"RO", !writes}, word{"RW", writes}, word{"update", writes},
		word{"incomplete", keys.find != nil && keys.countAt == 0})...)
	search("begin_search", "index", 1)
	out.IntPair("index", int64(keys.first+keys.countAt))
	if keys.countAt != 0 {
		search("find_keys", "keynum", 3)
		out.IntPair("keynumidx", 0)
		out.IntPair("firstkey", 1)
		out.IntPair("keystep", 1)
		return
	}
	search("find_keys", "range", 3)
	if keys.last > 0 {
		keys.last -= keys.first // here it counts from the first key
	}
	out.IntPair("lastkey", int64(keys.last))
	out.IntPair("keystep", 1)
	out.IntPair("limit", 0)
}

func commandDocs(s *Session, names [][]byte) error {
	commands, err := s.service.table.asked(names)
	if err != nil {
		return err
	}
	var known []*command
	for _, cmd := range commands {
		if cmd != nil && !slices.Contains(known, cmd) {
			known = append(known, cmd)
		}
	}
	writeCommandDocs(&s.out, known)
	return nil
}

func writeCommandDocs(out *resp.Writer, commands []*command) {
	out.Map(len(commands))
	for _, cmd := range commands {
		out.String(cmd.name)
		out.Map(2 + countTrue(cmd.usage != "", cmd.subcommands != nil))
		out.Pair("summary", cmd.summary)
		out.Pair("group", cmd.group)
		if cmd.usage != "" {
			writeArgumentDocs(out, parseUsage(cmd.usage))
		}
		if cmd.subcommands != nil {
			out.String("subcommands")
			writeCommandDocs(out, cmd.subcommands)
		}
	}
}

func writeArgumentDocs(out *resp.Writer, arguments []argument) {
	out.String("arguments")
	out.Array(len(arguments))
	for _, a := range arguments {
		flags := thatApply(word{"optional", a.isOptional}, word{"multiple", a.repeats})
		out.Map(2 + countTrue(a.kind == kindKey, a.kind == kindToken, flags != nil, a.parts != nil))
		out.Pair("name", a.name)
		out.Pair("type", a.kind)
		if a.kind == kindKey {
			out.IntPair("key_spec_index", 0)
		}
		if a.kind == kindToken {
			out.Pair("token", a.name)
		}
		if flags != nil {
			out.String("flags")
			writeWords(out, flags...)
		}
		if a.parts != nil {
			writeArgumentDocs(out, a.parts)
		}
	}
}

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

func commandGetKeys(s *Session, line [][]byte) error {
	var c call
	s.service.table.resolve(&c, line)
	cmd, args, err := c.cmd, c.args, c.err
	wrongArity, isArityError := errors.AsType[arityError](err)
	if isArityError {
		cmd = wrongArity.cmd
	}
	switch {
	case cmd == nil:
		return errGetKeysCommand
	case !cmd.hasKeys():
		return errGetKeysNone
	case isArityError:
		return errGetKeysArity
	}
	keys, err := cmd.keysIn(args)
	s.out.Bulks(keys)
	return err
}
