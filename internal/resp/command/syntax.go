package command

import (
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// argument describes part of a command, as COMMAND DOCS does.
type argument struct {
	name       string
	kind       string
	isOptional bool
	repeats    bool
	parts      []argument // of a oneof or a block
}

const (
	kindKey   = "key"
	kindToken = "pure-token"
)

// valueKinds tells redis-cli which values cannot be a keyword. The rest are strings.
var valueKinds = map[string]string{"key": kindKey, "subject": kindKey, "newkey": kindKey, "cost": "double", "quantity": "integer", "protover": "integer"}

var usageTokens = regexp.MustCompile(`[\[\]()|]|[^\[\]()| ]+`)

// parseUsage reads a command's usage: values, KEYWORDS, [optional parts],
// (one|or another), and "..." after what may be repeated.
func parseUsage(usage string) []argument {
	arguments, _ := parseSequence(usageTokens.FindAllString(usage, -1))
	return arguments
}

func parseSequence(tokens []string) (arguments []argument, rest []string) {
	for len(tokens) > 0 && !strings.ContainsAny(tokens[0], "|])") {
		token := tokens[0]
		tokens = tokens[1:]
		a := argument{name: token, kind: "string"}
		switch {
		case token == "...":
			arguments[len(arguments)-1].repeats = true
			continue
		case token == "[" || token == "(":
			a, tokens = parseChoices(tokens)
			a.isOptional = token == "["
		case token == strings.ToUpper(token):
			a.kind = kindToken
		case valueKinds[token] != "":
			a.kind = valueKinds[token]
		}
		arguments = append(arguments, a)
	}
	return arguments, tokens
}

// parseChoices reads what is inside brackets, and the closing one.
func parseChoices(tokens []string) (a argument, rest []string) {
	var choices []argument
	for more := true; more; more, tokens = tokens[0] == "|", tokens[1:] {
		var parts []argument
		parts, tokens = parseSequence(tokens)
		choice := parts[0]
		if len(parts) > 1 {
			last := &parts[len(parts)-1]
			choice = argument{name: choice.name, kind: "block", parts: parts, repeats: last.repeats}
			last.repeats = false // in brackets, "..." repeats all of them
		}
		choices = append(choices, choice)
	}
	if len(choices) == 1 {
		return choices[0], tokens
	}
	return argument{name: "choice", kind: "oneof", parts: choices}, tokens
}

// writeHelp writes lines of help for the commands.
func writeHelp(out *resp.Writer, commands []*command, footer ...string) {
	var lines []string
	for _, cmd := range commands {
		lines = append(lines, strings.TrimSpace(cmd.title()+" "+cmd.usage), "    "+cmd.summary)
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
		run: func(s *Session, _ [][]byte) error {
			writeHelp(&s.out, parent.subcommands)
			return nil
		},
	}
}
