package server

import (
	"strings"

	"github.com/rlserver/rlserver/internal/resp"
)

// argument describes part of a command, as COMMAND DOCS does.
type argument struct {
	name       string
	kind       argumentKind
	token      string // the keyword that comes first, if any
	isOptional bool
	repeats    bool
	parts      []argument // of a oneof or a block
}

type argumentKind string

const (
	kindKey     argumentKind = "key"
	kindString  argumentKind = "string"
	kindInteger argumentKind = "integer"
	kindDouble  argumentKind = "double"
	kindPattern argumentKind = "pattern"
	kindToken   argumentKind = "pure-token"
	kindOneOf   argumentKind = "oneof"
	kindBlock   argumentKind = "block"
)

var keyArgument = value("key", kindKey)

func value(name string, kind argumentKind) argument { return argument{name: name, kind: kind} }

func keyword(token string) argument {
	return argument{name: strings.ToLower(token), kind: kindToken, token: token}
}

func oneOf(name string, parts ...argument) argument {
	return argument{name: name, kind: kindOneOf, parts: parts}
}

func block(name string, parts ...argument) argument {
	return argument{name: name, kind: kindBlock, parts: parts}
}

func (a argument) after(token string) argument {
	a.token = token
	return a
}

func (a argument) optional() argument {
	a.isOptional = true
	return a
}

func (a argument) repeated() argument {
	a.repeats = true
	return a
}

// String returns the argument as help shows it.
func (a argument) String() string {
	var text string
	switch a.kind {
	case kindToken:
	case kindOneOf:
		text = joinArguments(a.parts, "|")
	case kindBlock:
		text = joinArguments(a.parts, " ")
	default:
		text = a.name
	}
	text = strings.TrimSpace(a.token + " " + text)
	if a.repeats {
		text += " ..."
	}
	if a.isOptional {
		text = "[" + text + "]"
	}
	return text
}

func joinArguments(arguments []argument, separator string) string {
	texts := make([]string, len(arguments))
	for i, a := range arguments {
		texts[i] = a.String()
	}
	return strings.Join(texts, separator)
}

// writeHelp writes lines of help for the commands.
func writeHelp(out *resp.Writer, commands []*command, footer ...string) {
	var lines []string
	for _, cmd := range commands {
		lines = append(lines, strings.TrimSpace(cmd.title()+" "+joinArguments(cmd.syntax, " ")), "    "+cmd.summary)
		if cmd.example != "" {
			lines = append(lines, "    Example: "+cmd.example)
		}
	}
	lines = append(lines, footer...)
	out.Array(len(lines))
	for _, line := range lines {
		out.Status(line)
	}
}

func helpSubcommand(parent *command) *command {
	return &command{
		name: "help", arity: 2, summary: "Lists the subcommands.",
		run: func(c *conn, _ [][]byte) error {
			writeHelp(&c.out, parent.subcommands)
			return nil
		},
	}
}
