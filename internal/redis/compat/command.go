// Package compat is as much of Redis as existing rate limiters use: strings,
// hashes, sets, sorted sets, lists, transactions and messages. Its keys share a store,
// and so a keyspace and expiry, with the limiter's, which knows nothing of it.
package compat

import (
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
)

// Command declares a command that works on keys.
type Command struct {
	Name   string
	Arity  int // as in Redis: it counts the name, and -n means at least n
	Access Access
	Keys   int // how many of the first arguments are keys, EveryKey or EveryOtherKey
	// CountAt, if not 0, is the position of a number of further keys. FindKeys then returns them all.
	CountAt  int
	FindKeys func(args [][]byte) ([][]byte, error)
	// IsHeavy says that it can take long even when its keys are small.
	IsHeavy bool
	Usage   string
	Summary string
	Run     Handler
	Group   string
}

// Handler runs a command on the arguments after its name. If it returns an
// error, the caller takes back what it wrote, to the view and to the reply.
type Handler func(v *txn.View, out *resp.Writer, args [][]byte) error

// All of a command's arguments are keys, or the first of each pair is.
const (
	EveryKey      = -1
	EveryOtherKey = -2
)

// Access is what a command does to the keyspace.
type Access uint8

// The kinds of access.
const (
	Reads  Access = iota // the keys that it names
	Writes               // the keys that it names
	Walks                // reads every key
	Clears               // writes every key
)

// Commands returns every command of this package.
func Commands() (all []Command) {
	for _, group := range []struct {
		name     string
		commands []Command
	}{
		{"generic", slices.Concat(keyCommands, expiryCommands, keyspaceCommands)},
		{"string", slices.Concat(stringCommands, stringPartCommands, []Command{increx})},
		{"hash", slices.Concat(hashCommands, fieldExpiryCommands, []Command{hscan})},
		{"set", slices.Concat(setCommands, setCombiningCommands, []Command{sscan})},
		{"sorted-set", slices.Concat(sortedSetCommands, scoreCombiningCommands, []Command{zscan})},
		{"list", listCommands},
	} {
		for _, cmd := range group.commands {
			cmd.Group = group.name
			all = append(all, cmd)
		}
	}
	return all
}

// maxElements bounds one collection.
const maxElements = 10_000_000

var errTooManyElements = fmt.Errorf("a key holds at most %d elements", maxElements)
