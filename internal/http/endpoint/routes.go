package endpoint

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"
)

// Routes finds a request's handler. The zero value has none.
type Routes struct {
	// byParent has the routes that end in a placeholder, by their path up to it.
	byPath, byParent map[string]route
}

type route struct {
	// method is empty for any.
	method string
	serve  func(*Exchange)
}

// Add takes a pattern such as "/json", "GET /healthz" or "POST /v1/check/{policy}". A path has one route.
func (r *Routes) Add(pattern string, serve func(*Exchange)) {
	if r.byPath == nil {
		r.byPath, r.byParent = map[string]route{}, map[string]route{}
	}
	slash := strings.IndexByte(pattern, '/')
	added := route{strings.TrimSpace(pattern[:slash]), serve}
	if parent, _, hasPlaceholder := strings.Cut(pattern[slash:], "{"); hasPlaceholder {
		r.byParent[parent] = added
	} else {
		r.byPath[parent] = added
	}
}

// Serve answers a request by its route, or with 404 or 405.
func (r *Routes) Serve(x *Exchange) {
	path := x.URI().PathOriginal()
	nameAt := bytes.LastIndexByte(path, '/') + 1
	found, ok := r.byParent[string(path[:nameAt])]
	x.Name, _ = UnescapePath(path[nameAt:])
	if !ok || len(x.Name) == 0 {
		found, ok = r.byPath[string(path)]
	}
	switch {
	case !ok:
		x.WriteText(http.StatusNotFound, "404 page not found")
	case found.method == "", found.method == string(x.Method()), found.method == http.MethodGet && x.IsHead():
		found.serve(x)
	default:
		x.Response.Header.Set("Allow", strings.Replace(found.method, http.MethodGet, "GET, HEAD", 1))
		x.WriteText(http.StatusMethodNotAllowed, http.StatusText(http.StatusMethodNotAllowed))
	}
}

// UnescapePath is url.PathUnescape, but returns a segment that has no escapes itself.
func UnescapePath(segment []byte) ([]byte, error) {
	if bytes.IndexByte(segment, '%') < 0 {
		return segment, nil
	}
	text, err := url.PathUnescape(string(segment))
	return []byte(text), err
}
