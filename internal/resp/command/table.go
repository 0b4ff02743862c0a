package command

import (
	"bytes"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// command is one declaration, from which dispatch, COMMAND and help all derive.
type command struct {
	name string // in lower case; a subcommand's is prefixed with its parent's and "|"
	// arity counts the name too. A negative arity -n means at least n.
	arity   int
	maxArgs int // if not 0, the most that a negative arity allows
	flags   commandFlags
	keys    keySpec
	// subjectOf, if set, reads whom the command is about. Its key is then only what it is routed
	// and permitted by, and the keys that it really works on are in engine.PolicyDB.
	subjectOf func(args [][]byte) engine.SubjectQuery

	group   string
	summary string
	usage   string // see parseUsage
	example string

	// run gets the arguments that follow the name. It writes one reply, or returns
	// an error, which replaces whatever it wrote.
	run func(s *Session, args [][]byte) error
	// decider takes the place of run, in a command that asks the engine for a decision.
	decider     *decider
	subcommands []*command

	// The table fills these in.
	index        int
	isSubcommand bool
	words        [][]byte // of its title
	needs        access.Permission
	// mayDecide says that its latency is observed. A script or a transaction is how many libraries decide.
	mayDecide bool
}

type commandFlags uint32

const (
	flagWrite commandFlags = 1 << iota
	flagReadOnly
	flagAdmin
	flagDangerous // is for admins too, though Redis does not call it theirs
	flagReveals   // tells of the server, and so takes the right to read
	flagKeepsScript
	flagPublishes
	flagChannels // its arguments are channels, or with flagPublishes the first is
	flagChecks   // spends through a policy
	flagLogsIn   // runs before login, and has arguments that must not be shown
	// flagFast marks a command so quick that the next need not read the clock again.
	flagFast
	// flagQuick marks one that takes little time, and gives limiter.ErrBusy rather than
	// wait in a session that must not. So it can run on an event loop.
	flagQuick
	flagLight // takes little time on keys that are small, so those may be on an event loop
	flagHeavy // can take long even on small keys, so it claims them and has a deadline

	// flagView marks a command that works on the connection's view, and so always
	// runs in a transaction. The limiter's own do so only in a MULTI or a script.
	flagView
	flagScript // runs a script, and so may be slow
	flagWalks  // reads every key
	flagClears // changes every key, or cannot be undone

	flagNoScript
	flagNoMulti
	flagUnqueued // runs at once after MULTI
	flagWhileSubscribed
)

// keySpec says which arguments are keys. The zero value is none.
type keySpec struct {
	// The positions of the first key and the last, which counts from the end if
	// negative. The command's name is at 0.
	first, last int
	// skip is how many arguments lie between two keys.
	skip int
	// countAt, if not 0, is the position of the number of keys, which follow it.
	countAt int
	// find, if set, finds the keys where positions cannot.
	find func(args [][]byte) ([][]byte, error)
}

var (
	firstArgument = keySpec{first: 1, last: 1}
	everyArgument = keySpec{first: 1, last: -1}
)

func (cmd *command) hasKeys() bool { return cmd.keys.first != 0 || cmd.keys.countAt != 0 }

// keysIn returns the keys among the command's arguments.
func (cmd *command) keysIn(args [][]byte) ([][]byte, error) {
	switch keys := &cmd.keys; {
	case keys.find != nil:
		return keys.find(args)
	case keys.first == 0:
		return nil, nil
	case keys.last < 0:
		return args[keys.first-1:], nil
	default:
		return args[keys.first-1 : keys.last], nil
	}
}

type commandTable struct {
	all     []*command // without subcommands
	byIndex []*command // with them, in the order of their names
	byName  nameIndex  // likewise
}

func newCommandTable() *commandTable {
	t := &commandTable{
		all: slices.Concat(limitCommands(), policyCommands(), subjectCommands(), topCommands(), dataCommands(), multiCommands(), scriptCommands(), functionCommands(), pubSubCommands(), connectionCommands(), serverCommands(), probeCommands(), adminCommands(), backupCommands(), clusterCommands()),
	}
	for _, cmd := range t.all {
		t.byIndex = append(t.byIndex, cmd)
		if cmd.subcommands != nil {
			cmd.subcommands = append(cmd.subcommands, helpSubcommand(cmd))
		}
		for _, sub := range cmd.subcommands {
			sub.name, sub.group, sub.flags = cmd.name+"|"+sub.name, cmd.group, sub.flags|cmd.flags
			t.byIndex = append(t.byIndex, sub)
		}
	}
	slices.SortFunc(t.byIndex, func(a, b *command) int { return strings.Compare(a.name, b.name) })
	for i, cmd := range t.byIndex {
		cmd.index, cmd.isSubcommand = i, strings.Contains(cmd.name, "|")
		t.byName.add(cmd)
		cmd.words, cmd.needs = bytes.Fields([]byte(cmd.title())), cmd.permission()
		cmd.mayDecide = cmd.decider != nil || cmd.is(flagScript) || cmd.name == "exec"
		if cmd.decider != nil {
			cmd.run = cmd.decider.run
		}
	}
	return t
}

func inGroup(group string, commands []*command) []*command {
	for _, cmd := range commands {
		cmd.group = group
	}
	return commands
}

// resolve sets the command that a line calls and its own arguments, or else why it calls none.
func (t *commandTable) resolve(c *call, line [][]byte) {
	cmd, nameSize := t.byName.find(line[0]), 1
	if cmd == nil || cmd.isSubcommand {
		c.cmd, c.args, c.err = nil, nil, unknownCommand(line)
		return
	}
	if cmd.subcommands != nil && len(line) > 1 {
		parent := cmd
		cmd, nameSize = parent.subcommand(line[1]), 2
		if cmd == nil {
			c.cmd, c.args, c.err = nil, nil, unknownSubcommand(parent, line)
			return
		}
	}
	if !cmd.takes(len(line)) {
		c.cmd, c.args, c.err = nil, nil, arityError{cmd}
		return
	}
	c.cmd, c.args, c.err = cmd, line[nameSize:], nil
}

// subcommand returns nil if there is none of that name.
func (cmd *command) subcommand(name []byte) *command {
	for _, sub := range cmd.subcommands {
		if usertext.Is(name, sub.name[len(cmd.name)+len("|"):]) {
			return sub
		}
	}
	return nil
}

// takes reports whether a line of so many words fits the command.
func (cmd *command) takes(n int) bool {
	return n == cmd.arity || cmd.arity < 0 && n >= -cmd.arity && (cmd.maxArgs == 0 || n <= cmd.maxArgs)
}

func (cmd *command) is(flag commandFlags) bool { return cmd.flags&flag != 0 }

// title returns the name as a user would type it.
func (cmd *command) title() string { return strings.ToUpper(strings.ReplaceAll(cmd.name, "|", " ")) }
