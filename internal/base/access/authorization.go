package access

import (
	"cmp"
	"net/http"
	"strings"
)

// ParseAuthorization reads a login as HTTP's header has it: Basic, or Bearer and the default user's password.
func ParseAuthorization(header string) (name, password string, ok bool) {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return DefaultName, token, true
	}
	request := http.Request{Header: http.Header{"Authorization": {header}}}
	name, password, ok = request.BasicAuth()
	return cmp.Or(name, DefaultName), password, ok
}
