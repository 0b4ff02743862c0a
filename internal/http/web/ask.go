package web

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/ledger"
)

// ask has a user call the engine. If that fails, it answers the request. The line is how
// the call shows in MONITOR.
func ask[T any](s site, w http.ResponseWriter, user *access.User, db int, line []string, call func(*engine.Caller) (T, error)) (answer T, ok bool) {
	if err := s.Availability(); err != nil {
		writeError(w, http.StatusServiceUnavailable, err)
		return answer, false
	}
	began, caller := s.Engine.Now(), newCaller(user, db)
	caller.Now = began
	answer, err := call(&caller)
	s.Record(&caller, began, line...)
	if notFinal, ok := errors.AsType[ledger.NotFinalError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(notFinal.Wait().Seconds())))
	}
	if err != nil {
		writeError(w, fault.KindOf(err).HTTPStatus(), err)
	}
	return answer, err == nil
}

func newCaller(user *access.User, db int) engine.Caller {
	c := engine.NewBriefCaller("http", user)
	c.DB, c.Forwards = db, true
	return c
}

func commandLine(command string, subject engine.Subject, words ...string) []string {
	line := append([]string{command, string(subject.Name), string(subject.Policy)}, words...)
	if subject.IsAnonymous {
		return append(line, "ANONYMOUS")
	}
	return line
}
