package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/forward"
	"github.com/rlserver/rlserver/internal/ledger"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

const errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot: give them the same {tag}, as in {user:1}:burst and {user:1}:hour"

// errorReply returns the reply for any error that a command returns: Redis's code for its
// kind, which clients act on, and its text.
func errorReply(err error) string {
	code := "ERR "
	switch {
	case isA[resp.Error](err):
		code = ""
	case errors.Is(err, engine.ErrCrossSlot):
		return errCrossSlot.Error()
	case isA[limiter.WrongTypeError](err):
		code = "WRONGTYPE "
	case errors.Is(err, limiter.ErrOutOfMemory), errors.Is(err, shards.ErrFull):
		code = "OOM "
	case isA[engine.PermissionError](err):
		code = "NOPERM "
	case isA[forward.DownError](err):
		code = "CLUSTERDOWN "
	case errors.Is(err, forward.ErrTryAgain), errors.Is(err, shards.ErrNotUpgraded):
		code = "TRYAGAIN "
	case errors.Is(err, limiter.ErrUnknownID):
		code = "NOID "
	case isA[ledger.NotFinalError](err):
		code = "NOTFINAL "
	case isA[forward.UncertainError](err), isA[engine.UnsafeError](err):
		code = "IOERR " // not CLUSTERDOWN or TRYAGAIN, which clients would send again, and so charge twice
	}
	return code + err.Error()
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

type arityError struct{ cmd *command }

func (e arityError) Error() string { return e.Unwrap().Error() }

func (e arityError) Unwrap() error { return resp.ArityError(e.cmd.name) }

type unknownCommandError struct {
	error
	name [][]byte // two words for a subcommand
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
	if shown.Len() == 0 {
		return fmt.Errorf("unknown command %s", usertext.Quote(line[0]))
	}
	return fmt.Errorf("unknown command %s, with args beginning with: %s", usertext.Quote(line[0]), shown.String())
}
