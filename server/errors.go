package server

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
)

// redisError is an error reply with its code, in Redis's own words, because
// clients match on them.
type redisError string

func (e redisError) Error() string { return string(e) }

const (
	errSyntax     redisError = "ERR syntax error"
	errNotInteger redisError = "ERR value is not an integer or out of range"
)

// errorReply returns the reply for any error that a command returns.
func errorReply(err error) string {
	if _, ok := errors.AsType[redisError](err); ok {
		return err.Error()
	}
	if _, ok := errors.AsType[limiter.WrongTypeError](err); ok {
		return "WRONGTYPE " + err.Error()
	}
	return "ERR " + err.Error()
}

type arityError struct{ cmd *command }

func (e arityError) Error() string {
	return fmt.Sprintf("wrong number of arguments for '%s' command", e.cmd.name)
}

func unknownCommand(line [][]byte) error {
	const maxShown = 128
	var shown strings.Builder
	for _, arg := range line[1:] {
		if shown.Len() >= maxShown {
			break
		}
		shown.WriteString(resp.Quote(arg) + " ")
	}
	if shown.Len() == 0 {
		return fmt.Errorf("unknown command %s", resp.Quote(line[0]))
	}
	return fmt.Errorf("unknown command %s, with args beginning with: %s", resp.Quote(line[0]), shown.String())
}

// parseInteger reads an integer as Redis does: in its one plain spelling.
func parseInteger(arg []byte) (int64, error) {
	const longest = len("-9223372036854775808")
	if len(arg) <= longest {
		if n, err := strconv.ParseInt(string(arg), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(arg) {
			return n, nil
		}
	}
	return 0, errNotInteger
}
