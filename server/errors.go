package server

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

// errorReply returns the reply for any error that a command returns.
func errorReply(err error) string {
	if _, ok := errors.AsType[resp.Error](err); ok {
		return err.Error()
	}
	if _, ok := errors.AsType[limiter.WrongTypeError](err); ok {
		return "WRONGTYPE " + err.Error()
	}
	return "ERR " + err.Error()
}

type arityError struct{ cmd *command }

func (e arityError) Error() string { return e.Unwrap().Error() }

func (e arityError) Unwrap() error { return resp.ArityError(e.cmd.name) }

func unknownCommand(line [][]byte) error {
	const maxShown = 128
	var shown strings.Builder
	for _, arg := range line[1:] {
		if shown.Len() >= maxShown {
			break
		}
		shown.WriteString(usertext.Quote(arg) + " ")
	}
	if shown.Len() == 0 {
		return fmt.Errorf("unknown command %s", usertext.Quote(line[0]))
	}
	return fmt.Errorf("unknown command %s, with args beginning with: %s", usertext.Quote(line[0]), shown.String())
}
