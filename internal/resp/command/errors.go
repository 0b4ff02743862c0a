package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
)

const errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot: give them the same {tag}, as in {user:1}:burst and {user:1}:hour"

// errorReply returns the reply for any error that a command returns.
func errorReply(err error) string {
	switch {
	case fault.Is[resp.Error](err):
		return err.Error()
	case errors.Is(err, engine.ErrCrossSlot):
		return errCrossSlot.Error()
	}
	return fault.KindOf(err).RESPCode() + " " + err.Error()
}

// writeError names the error's kind to a node that will answer in another protocol.
func (s *Session) writeError(err error) {
	if s.namesKinds && fault.KindOf(err) != fault.Failed {
		s.out.Error(fault.Encode(err))
	} else {
		s.out.Error(errorReply(err))
	}
}

type arityError struct{ cmd *command }

func (e arityError) Error() string { return e.Unwrap().Error() }

func (e arityError) Unwrap() error { return resp.ArityError(e.cmd.name) }

type unknownCommandError struct {
	error
	name    [][]byte // two words for a subcommand
	isProbe bool
}

func (e unknownCommandError) Unwrap() error { return e.error }

func unknownCommand(line [][]byte) error {
	const maxShown = 128
	var shown strings.Builder
	for _, arg := range line[1:] {
		if shown.Len() >= maxShown {
			break
		}
		shown.WriteString(usertext.Quote(arg) + " ")
	}
	err := fmt.Errorf("unknown command %s", usertext.Quote(line[0]))
	if shown.Len() > 0 {
		err = fmt.Errorf("%w, with args beginning with: %s", err, shown.String())
	}
	return unknownCommandError{err, line[:1], isProbe(line)}
}

func unknownSubcommand(parent *command, line [][]byte) error {
	text := fmt.Sprintf("ERR unknown subcommand %s. Try %s HELP.", usertext.Quote(line[1]), parent.title())
	return unknownCommandError{resp.Error(text), line[:2], isProbe(line)}
}
