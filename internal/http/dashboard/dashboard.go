// Package dashboard serves the dashboard's page, and the routes that its script calls.
package dashboard

import (
	"embed"
	"io"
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

type userHandler func(http.ResponseWriter, *http.Request, *access.User)

// Dashboard is what the page shows and acts on.
type Dashboard struct {
	*endpoint.Backend
	Survey *survey.Surveyor
	// RESPPort is for the command that an empty dashboard suggests.
	RESPPort int
}

// AddRoutes adds the page, its assets and the routes under /dashboard/.
func (d Dashboard) AddRoutes(mux *http.ServeMux) {
	files, _ := fs.Sub(static, "static")
	serveFile := func(w http.ResponseWriter, r *http.Request, _ *access.User) { http.FileServerFS(files).ServeHTTP(w, r) }
	mux.Handle("GET /{$}", d.page(access.Read, serveFile, writeRefusal))
	mux.Handle("GET /assets/{file}", d.page(access.Read, serveFile, endpoint.WriteError))
	mux.Handle("GET /dashboard/overview", d.page(access.Read, d.overview, endpoint.WriteError))
	mux.Handle("GET /dashboard/policy", d.page(access.Read, d.describePolicy, endpoint.WriteError))
	mux.Handle("GET /dashboard/search", d.page(access.Read, d.search, endpoint.WriteError))
	mux.Handle("GET /dashboard/lookup", d.page(access.Read, d.lookUp, endpoint.WriteError))
	mux.Handle("POST /dashboard/reset", http.NewCrossOriginProtection().Handler(d.page(access.Write, d.reset, endpoint.WriteError)))
}

// page guards a route that a browser may be led to.
func (d Dashboard) page(needed access.Permission, serve userHandler, refuse func(http.ResponseWriter, int, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch user, status, err := d.Identify(r, needed); {
		case err != nil:
			endpoint.Challenge(w, r, status)
			refuse(w, status, err)
		case d.IsForeignHost(r, user):
			refuse(w, http.StatusForbidden, endpoint.ErrForeignHost)
		default:
			serve(w, r, user)
		}
	})
}

// writeRefusal answers in plain text, since a person reads it in a browser.
func writeRefusal(w http.ResponseWriter, status int, err error) {
	text := "The dashboard cannot be shown: " + err.Error() + "."
	if status == http.StatusUnauthorized {
		text = "Please log in to see the dashboard. Reload this page, and give the name and password of an rlserver user. With no users file, the name is default."
	}
	endpoint.SetHeaders(w, "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text+"\n")
}
