package web

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

//go:embed static
var static embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

var errForeignHost = errors.New("with no password, this answers only to localhost or an IP address: a name could be another site's")

type userHandler func(http.ResponseWriter, *http.Request, *access.User)

func (s site) addDashboard(mux *http.ServeMux) {
	files, _ := fs.Sub(static, "static")
	serveFile := func(w http.ResponseWriter, r *http.Request, _ *access.User) { http.FileServerFS(files).ServeHTTP(w, r) }
	mux.Handle("GET /{$}", s.page(access.Read, serveFile, writeRefusal))
	mux.Handle("GET /assets/{file}", s.page(access.Read, serveFile, writeError))
	mux.Handle("GET /dashboard/overview", s.page(access.Read, s.overview, writeError))
	mux.Handle("GET /dashboard/policy", s.page(access.Read, s.describePolicy, writeError))
	mux.Handle("GET /dashboard/search", s.page(access.Read, s.search, writeError))
	mux.Handle("GET /dashboard/lookup", s.page(access.Read, s.lookUp, writeError))
	mux.Handle("POST /dashboard/reset", http.NewCrossOriginProtection().Handler(s.page(access.Write, s.reset, writeError)))
}

// page guards a route that a browser may be led to.
func (s site) page(needed access.Permission, serve userHandler, refuse func(http.ResponseWriter, int, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch user, status, err := s.identify(r, needed); {
		case err != nil:
			challenge(w, r, status)
			refuse(w, status, err)
		case s.isForeignHost(r, user):
			refuse(w, http.StatusForbidden, errForeignHost)
		default:
			serve(w, r, user)
		}
	})
}

// writeRefusal is writeError for a person, whose browser shows the answer.
func writeRefusal(w http.ResponseWriter, status int, err error) {
	text := "The dashboard cannot be shown: " + err.Error() + "."
	if status == http.StatusUnauthorized {
		text = "Please log in to see the dashboard. Reload this page, and give the name and password of an rlserver user. With no users file, the name is default."
	}
	setHeaders(w, "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text+"\n")
}

// isForeignHost reports whether somebody else's DNS could have pointed the request's host at us,
// which would make their pages count as ours. That matters where there is no password.
func (s site) isForeignHost(r *http.Request, user *access.User) bool {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return user == access.Anyone && s.Gate.IsProtected && err != nil && !strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}
