package server

import (
	"errors"
	"maps"
	"slices"

	"github.com/rlserver/rlserver/internal/resp"
)

const (
	errGetKeysCommand redisError = "ERR Invalid command specified"
	errGetKeysNone    redisError = "ERR The command has no key arguments"
	errGetKeysArity   redisError = "ERR Invalid number of arguments specified for command"
)

func commandSubcommands() []*command {
	names := []argument{value("command-name", kindString).optional().repeated()}
	return []*command{
		{name: "count", arity: 2, run: (*conn).commandCount, summary: "Counts the commands."},
		{name: "list", arity: 2, run: (*conn).commandList, summary: "Names the commands."},
		{name: "info", arity: -2, run: (*conn).commandInfo, syntax: names, summary: "Gives commands' arity, flags and key positions."},
		{name: "docs", arity: -2, run: (*conn).commandDocs, syntax: names, summary: "Gives commands' summaries and arguments."},
		{
			name: "getkeys", arity: -3, run: (*conn).commandGetKeys, summary: "Picks the keys out of a command.",
			syntax: []argument{value("command", kindString), value("arg", kindString).optional().repeated()},
		},
	}
}

func (c *conn) commandCount([][]byte) error {
	c.out.Int(int64(len(c.server.commands.all)))
	return nil
}

func (c *conn) commandList([][]byte) error {
	names := slices.Sorted(maps.Keys(c.server.commands.byName))
	c.out.Array(len(names))
	for _, name := range names {
		c.out.String(name)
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
		commands[i] = t.named(name)
	}
	return commands, nil
}

func (c *conn) commandInfo(names [][]byte) error {
	commands, err := c.server.commands.asked(names)
	if err == nil {
		writeCommandInfos(&c.out, commands)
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
		out.Int(int64(min(cmd.keys.first, 1))) // the step between keys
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

func (cmd *command) flagNames() []string {
	return thatApply(
		word{"write", cmd.is(flagWrite)}, word{"readonly", cmd.is(flagReadOnly)}, word{"admin", cmd.is(flagAdmin)},
		word{"fast", cmd.is(flagFast)}, word{"movablekeys", cmd.keys.find != nil})
}

func (cmd *command) categories() []string {
	return thatApply(
		word{"@keyspace", cmd.group == "generic"}, word{"@read", cmd.is(flagReadOnly)}, word{"@write", cmd.is(flagWrite)},
		word{"@admin", cmd.is(flagAdmin)}, word{"@fast", cmd.is(flagFast)}, word{"@slow", !cmd.is(flagFast)},
		word{"@connection", cmd.group == "connection"})
}

func writeKeySpecs(out *resp.Writer, cmd *command) {
	keys := cmd.keys
	if keys.first == 0 {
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
	out.Set(1)
	out.Map(3)
	out.String("flags")
	writeWords(out, thatApply(
		word{"RO", !cmd.is(flagWrite)}, word{"RW", cmd.is(flagWrite)}, word{"update", cmd.is(flagWrite)},
		word{"incomplete", keys.find != nil})...)
	search("begin_search", "index", 1)
	out.IntPair("index", int64(keys.first))
	search("find_keys", "range", 3)
	if keys.last > 0 {
		keys.last -= keys.first // here it counts from the first key
	}
	out.IntPair("lastkey", int64(keys.last))
	out.IntPair("keystep", 1)
	out.IntPair("limit", 0)
}

func (c *conn) commandDocs(names [][]byte) error {
	commands, err := c.server.commands.asked(names)
	if err != nil {
		return err
	}
	var known []*command
	for _, cmd := range commands {
		if cmd != nil && !slices.Contains(known, cmd) {
			known = append(known, cmd)
		}
	}
	writeCommandDocs(&c.out, known)
	return nil
}

func writeCommandDocs(out *resp.Writer, commands []*command) {
	out.Map(len(commands))
	for _, cmd := range commands {
		out.String(cmd.name)
		out.Map(2 + countTrue(cmd.syntax != nil, cmd.subcommands != nil))
		out.Pair("summary", cmd.summary)
		out.Pair("group", cmd.group)
		if cmd.syntax != nil {
			writeArgumentDocs(out, cmd.syntax)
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
		out.Map(2 + countTrue(a.kind == kindKey, a.token != "", flags != nil, a.parts != nil))
		out.Pair("name", a.name)
		out.Pair("type", string(a.kind))
		if a.kind == kindKey {
			out.IntPair("key_spec_index", 0)
		}
		if a.token != "" {
			out.Pair("token", a.token)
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

func (c *conn) commandGetKeys(line [][]byte) error {
	cmd, args, err := c.server.commands.resolve(line, nil)
	wrongArity, isArityError := errors.AsType[arityError](err)
	if isArityError {
		cmd = wrongArity.cmd
	}
	switch {
	case cmd == nil:
		return errGetKeysCommand
	case cmd.keys.first == 0:
		return errGetKeysNone
	case isArityError:
		return errGetKeysArity
	case cmd.keys.find != nil:
		keys, err := cmd.keys.find(args)
		if err == nil {
			c.writeNames(keys)
		}
		return err
	}
	last := (cmd.keys.last + len(line)) % len(line)
	c.writeNames(line[cmd.keys.first : last+1])
	return nil
}
