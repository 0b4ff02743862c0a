package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/internal/policy"
)

// call returns a command's reply. If that is an error, it answers the request.
func (s site) call(w http.ResponseWriter, caller Caller, line ...string) (reply redcon.RESP, ok bool) {
	if _, reply = redcon.ReadNextRESP(s.Backend.Call(caller, line...)); reply.Type != redcon.Error {
		return reply, true
	}
	status := http.StatusServiceUnavailable
	code, cause, _ := strings.Cut(reply.String(), " ")
	switch {
	case strings.HasPrefix(cause, policy.ErrUnknown.Error()):
		status = http.StatusNotFound
	case code == "ERR", code == "WRONGTYPE":
		status = http.StatusBadRequest
	case code == "NOPERM":
		status = http.StatusForbidden
	}
	writeError(w, status, errors.New(cause))
	return reply, false
}

func items(array redcon.RESP) (all []redcon.RESP) {
	array.ForEach(func(item redcon.RESP) bool {
		all = append(all, item)
		return true
	})
	return all
}
