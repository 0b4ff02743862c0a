// Package profiles serves the runtime's profiles to `go tool pprof` and `go tool trace`.
//
// It stands in for net/http/pprof, which adds its routes to http.DefaultServeMux
// in every program that imports it.
package profiles

import (
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"time"
)

const prefix = "/debug/pprof/"

var (
	errNotFound = errors.New("unknown profile")
	errBadQuery = errors.New("bad query")
)

// Handler serves everything under /debug/pprof/, where it must be mounted. It leaves
// out the command line, which may hold a password. A profile lasts an hour at most.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	var err error
	switch name := strings.TrimPrefix(r.URL.Path, prefix); name {
	case "":
		serveIndex(w)
	case "profile":
		err = recorder{name, 30 * time.Second, pprof.StartCPUProfile, pprof.StopCPUProfile}.serve(w, r)
	case "trace":
		err = recorder{name, time.Second, trace.Start, trace.Stop}.serve(w, r)
	default:
		err = serveNamed(w, r, name)
	}
	if err != nil {
		serveError(w, err)
	}
}

func serveIndex(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	var rows strings.Builder
	for _, p := range pprof.Profiles() {
		fmt.Fprintf(&rows, "<li><a href=\"./%[1]s?debug=1\">%[1]s</a> (%d)\n", html.EscapeString(p.Name()), p.Count())
	}
	_, _ = io.WriteString(w, "<!doctype html>\n<title>Profiles</title>\n<h1>Profiles</h1>\n<ul>\n"+rows.String()+
		`<li><a href="goroutine?debug=2">every goroutine's stack</a>
<li><a href="profile?seconds=30">profile</a>: 30 seconds of CPU, for go tool pprof
<li><a href="trace?seconds=1">trace</a>: a second of execution, for go tool trace
</ul>
<p>Leave out debug to get the format of go tool pprof. With seconds=N, a profile shows what changed in that time.
With gc=1, garbage is collected first.
`)
}

func serveError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, errNotFound):
		status = http.StatusNotFound
	case errors.Is(err, errBadQuery):
		status = http.StatusBadRequest
	}
	w.Header().Del("Content-Disposition")
	w.Header().Set("X-Go-Pprof", "1") // without it, go tool pprof does not show the text
	http.Error(w, err.Error(), status)
}

func offerDownload(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
}
