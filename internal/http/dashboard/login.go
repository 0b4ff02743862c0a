package dashboard

import (
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"

	"github.com/rlserver/rlserver/internal/http/endpoint"
)

var noticePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>rlserver</title>
<p>{{.Text}}</p>
{{with .Link}}<p><a href="{{.}}">Log in</a></p>{{end}}
</html>
`))

// notice is shown in the dashboard's place.
type notice struct{ Text, Link string }

func writeNotice(x *endpoint.Exchange, status int, n notice) {
	x.Begin(status, "text/html; charset=utf-8")
	_ = noticePage.Execute(x, n) // which writes to memory
}

// writeRefusal answers a person, whom the browser has asked for a password if that would help.
func writeRefusal(x *endpoint.Exchange, status int, err error) {
	n := notice{Text: "The dashboard cannot be shown: " + err.Error() + "."}
	if status == http.StatusUnauthorized {
		n = notice{"Please log in to see the dashboard, with the name and password of an rlserver user. With no users file, the name is default.", "./"}
	} else if wrongRole, ok := errors.AsType[endpoint.RoleError](err); ok {
		n.Text = fmt.Sprintf("You are logged in as %s, whose role may not see the dashboard. That takes the read, write or admin role.", wrongRole.User)
		n.Link = "logout?" + url.Values{"user": {wrongRole.User}}.Encode()
	}
	writeNotice(x, status, n)
}

// logOut refuses one user's login, which is the only way to have a browser forget it and ask for another.
func logOut(x *endpoint.Exchange) {
	if x.User != x.Backend.Gate.Guest() && x.User.Name == x.Query("user") {
		writeNotice(x, http.StatusUnauthorized, notice{"You are logged out.", "./"})
		return
	}
	x.Response.Header.Set("Location", "./") // relative, for a proxy that serves the page under a path
	x.SetStatusCode(http.StatusSeeOther)
}
