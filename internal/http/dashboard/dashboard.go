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

// anyRole lets in whoever can log in.
const anyRole access.Permission = 0

// Dashboard is what the page shows and acts on.
type Dashboard struct {
	*endpoint.Backend
	Survey *survey.Surveyor
	// RESPPort and RESPHasTLS are for the command that an empty dashboard suggests.
	RESPPort   int
	RESPHasTLS bool
}

// AddRoutes adds the page, its assets and the routes under /dashboard/.
func (d Dashboard) AddRoutes(routes *endpoint.Routes) {
	files, _ := fs.Sub(static, "static")
	serveFile := endpoint.Adapt(http.FileServerFS(files))
	routes.Add("GET /", guard(access.Read, serveFile, writeRefusal))
	routes.Add("GET /logout", guard(anyRole, logOut, writeRefusal))
	routes.Add("GET /assets/{file}", data(access.Read, serveFile))
	routes.Add("GET /dashboard/overview", data(access.Read, d.overview))
	routes.Add("GET /dashboard/policy", data(access.Read, d.describePolicy))
	routes.Add("GET /dashboard/search", data(access.Read, d.search))
	routes.Add("GET /dashboard/days/{policy}", data(access.Read, d.listDays))
	routes.Add("POST /dashboard/delete", change(d.deleteKey))
	routes.Add("POST /dashboard/swap/{policy}", change(d.swap))
}

// data guards a route that the page calls.
func data(needed access.Permission, serve func(*endpoint.Exchange)) func(*endpoint.Exchange) {
	return guard(needed, serve, (*endpoint.Exchange).WriteError)
}

// guard is for any route that a browser may be led to.
func guard(needed access.Permission, serve func(*endpoint.Exchange), refuse func(*endpoint.Exchange, int, error)) func(*endpoint.Exchange) {
	return func(x *endpoint.Exchange) {
		x.Response.Header.Set("Content-Security-Policy", contentPolicy)
		if status, err := x.Screen(needed, endpoint.OwnHosts); err != nil {
			refuse(x, status, err)
			return
		}
		x.Begin(http.StatusOK, "text/plain; charset=utf-8")
		serve(x)
	}
}
