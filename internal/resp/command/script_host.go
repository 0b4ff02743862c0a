package command

import (
	"bytes"
	"errors"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/redis/script"
)

const (
	errCallUnknown   resp.Error = "ERR Unknown Redis command called from script"
	errCallArity     resp.Error = "ERR Wrong number of args calling Redis command from script"
	errCallForbidden resp.Error = "ERR This Redis command is not allowed from script"
	errCallWrites    resp.Error = "ERR Write commands are not allowed from read-only scripts."
)

// scriptHost gives a script the command table.
type scriptHost struct{ *Session }

func (h scriptHost) Interrupted() error { return h.checkProgress() }

// Call writes the reply past the end of the session's own, where the next write replaces it.
func (h scriptHost) Call(line [][]byte, mayWrite bool, poll func() error) (reply []byte, wrote bool, stop error) {
	start, isRESP3 := h.out.Len(), h.out.RESP3
	h.out.RESP3, h.view.Interrupted = false, poll
	wrote, stop = h.call(line, mayWrite)
	reply, h.out.RESP3 = h.out.Bytes()[start:], isRESP3
	h.out.Truncate(start)
	return reply, wrote, stop
}

func (h scriptHost) call(line [][]byte, mayWrite bool) (wrote bool, stop error) {
	s := h.Session
	s.service.table.resolve(&s.scriptCall, line)
	cmd, err := s.scriptCall.cmd, s.scriptCall.err
	switch {
	case s.isShortRun && (err != nil || !cmd.suitsShortRun()):
		return false, script.ErrNotShort
	case err != nil:
		err = h.explain(err)
	case cmd.is(flagNoScript):
		err = errCallForbidden
	case cmd.is(flagWrite|flagPublishes) && !mayWrite:
		err = errCallWrites
	case cmd.is(flagWalks) && !s.view.HoldsAll():
		return false, errUndeclared
	default:
		s.showMonitors(&s.scriptCall, "lua")
		succeeded, stop := s.step(&s.scriptCall)
		return succeeded && cmd.is(flagWrite|flagPublishes), stop
	}
	s.out.Error(err.Error())
	return false, nil
}

// explain words the error of a line that names no command, as a script gets it.
func (h scriptHost) explain(err error) error {
	unknown, ok := errors.AsType[unknownCommandError](err)
	if !ok {
		return errCallArity
	}
	h.service.noteMissing(unknown.name, "script")
	return errCallUnknown + resp.Error(": "+usertext.Quote(bytes.Join(unknown.name, []byte(" "))))
}
