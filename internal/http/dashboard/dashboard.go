// Package dashboard serves the dashboard's page, and the routes that its script calls.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

//go:embed static
var static embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Dashboard is what the page shows and acts on.
type Dashboard struct {
	*endpoint.Backend
	Survey *survey.Surveyor
	// RESPPort is for the command that an empty dashboard suggests.
	RESPPort int
}

// AddRoutes adds the page, its assets and the routes under /dashboard/.
func (d Dashboard) AddRoutes(routes *endpoint.Routes) {
	files, _ := fs.Sub(static, "static")
	serveFile, writeError := endpoint.Adapt(http.FileServerFS(files)), (*endpoint.Exchange).WriteError
	routes.Add("GET /", page(access.Read, serveFile, writeRefusal))
	routes.Add("GET /assets/{file}", page(access.Read, serveFile, writeError))
	routes.Add("GET /dashboard/overview", page(access.Read, d.overview, writeError))
	routes.Add("GET /dashboard/policy", page(access.Read, d.describePolicy, writeError))
	routes.Add("GET /dashboard/search", page(access.Read, d.search, writeError))
	routes.Add("GET /dashboard/lookup", page(access.Read, d.lookUp, writeError))
	routes.Add("POST /dashboard/reset", page(access.Write, d.reset, writeError))
}

// page guards a route that a browser may be led to.
func page(needed access.Permission, serve func(*endpoint.Exchange), refuse func(*endpoint.Exchange, int, error)) func(*endpoint.Exchange) {
	return func(x *endpoint.Exchange) {
		x.Response.Header.Set("Content-Security-Policy", contentPolicy)
		x.SetHeaders("text/plain; charset=utf-8")
		if x.CheckOrigin() != nil {
			refuse(x, http.StatusForbidden, endpoint.ErrCrossSite)
			return
		}
		switch status, err := x.Identify(x.Header("Authorization"), needed); {
		case err != nil:
			x.Challenge(status)
			refuse(x, status, err)
		case x.IsForeignHost():
			refuse(x, http.StatusForbidden, endpoint.ErrForeignHost)
		default:
			serve(x)
		}
	}
}

// writeRefusal answers in plain text, since a person reads it in a browser.
func writeRefusal(x *endpoint.Exchange, status int, err error) {
	text := "The dashboard cannot be shown: " + err.Error() + "."
	if status == http.StatusUnauthorized {
		text = "Please log in to see the dashboard. Reload this page, and give the name and password of an rlserver user. With no users file, the name is default."
	}
	x.WriteText(status, text)
}
