package access

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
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

// schemes are spelt as their users spell them. Any other gets a capital, and small letters after that.
var schemes = [...]string{"Bearer", "Basic", "ApiKey", "Api-Key", "OAuth", "DPoP", "SSWS", "JWT"}

// AppendCredentials appends an Authorization header's value in its one form, however a client has written it.
func AppendCredentials(buf, value []byte) []byte {
	blank := bytes.IndexAny(value, " \t")
	if blank <= 0 {
		return append(buf, value...)
	}
	scheme, credentials := value[:blank], bytes.TrimLeft(value[blank:], " \t")
	known := slices.IndexFunc(schemes[:], func(name string) bool { return bytes.EqualFold(scheme, []byte(name)) })
	if known < 0 {
		return slices.Concat(buf, bytes.ToUpper(scheme[:1]), bytes.ToLower(scheme[1:]), []byte(" "), credentials)
	}
	buf = append(append(buf, schemes[known]...), ' ')
	if schemes[known] == "Basic" { // whose padding and last bits can vary
		if login, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(credentials, "=")); err == nil {
			return base64.StdEncoding.AppendEncode(buf, login)
		}
	}
	return append(buf, credentials...)
}
