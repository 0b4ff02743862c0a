package web

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

//go:embed static
var static embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

var (
	errForeignHost = errors.New("with no password, the dashboard answers only to localhost or an IP address: a name could be another site's")
	errNotFromPage = errors.New("a reset needs the header X-Requested-With")
	errDatabase    = errors.New("db must be from 0 to 15")
)

type userHandler func(http.ResponseWriter, *http.Request, *access.User)

func (s site) addDashboard(mux *http.ServeMux) {
	files, _ := fs.Sub(static, "static")
	serveFile := s.page(access.Read, func(w http.ResponseWriter, r *http.Request, _ *access.User) { http.FileServerFS(files).ServeHTTP(w, r) })
	mux.Handle("GET /{$}", serveFile)
	mux.Handle("GET /assets/{file}", serveFile)
	mux.Handle("GET /dashboard/overview", s.page(access.Read, s.overview))
	mux.Handle("GET /dashboard/lookup", s.page(access.Read, s.lookUp))
	mux.Handle("POST /dashboard/reset", http.NewCrossOriginProtection().Handler(s.page(access.Write, s.reset)))
}

// page guards a route that a browser may be led to.
func (s site) page(needed access.Permission, serve userHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch user := s.admit(w, r, needed); {
		case user == nil:
		case user == access.Anyone && s.Gate.IsProtected && !isLocalName(r.Host):
			writeError(w, http.StatusForbidden, errForeignHost)
		default:
			serve(w, r, user)
		}
	})
}

// isLocalName reports whether nobody else's DNS could have pointed the host at us,
// which would make their pages count as ours.
func isLocalName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// target is a key in a database, or with a policy a subject.
type target struct {
	engine.Subject
	db int
}

func targetOf(w http.ResponseWriter, r *http.Request) (t target, ok bool) {
	query := r.URL.Query()
	db, err := strconv.Atoi("0" + query.Get("db"))
	if err != nil || db >= shards.Databases {
		writeError(w, http.StatusBadRequest, errDatabase)
		return t, false
	}
	subject := engine.Subject{Name: []byte(unescape(query.Get("name"))), Policy: []byte(query.Get("policy")), IsAnonymous: query.Get("anonymous") == "true"}
	return target{subject, db}, true
}

// finding is what a look-up shows.
type finding struct {
	// Type is a key's, or "none".
	Type   string      `json:"type,omitempty"`
	Fields [][2]string `json:"fields,omitempty"`

	IsExempt bool       `json:"isExempt,omitempty"`
	BanMs    int64      `json:"banMs,omitempty"`
	Limits   []standing `json:"limits,omitempty"`
}

type standing struct {
	Name      string `json:"name"`
	Text      string `json:"text"`
	Limit     int64  `json:"limit"`
	Remaining int64  `json:"remaining"`
	ResetMs   int64  `json:"resetMs"`
}

func (s site) lookUp(w http.ResponseWriter, r *http.Request, user *access.User) {
	t, ok := targetOf(w, r)
	if !ok {
		return
	}
	line, find := []string{"RL.INFO", string(t.Name)}, s.findKey
	if len(t.Policy) > 0 {
		line, find = subjectLine("RL.INSPECT", t.Subject), s.findSubject
	}
	if f, ok := ask(s, w, user, t.db, line, func(c *engine.Caller) (finding, error) { return find(c, t) }); ok {
		writeJSON(w, http.StatusOK, f)
	}
}

func (s site) findKey(c *engine.Caller, t target) (finding, error) {
	info, err := s.Engine.Describe(c, t.Name)
	f := finding{Type: info.Type}
	if info.Algorithm != "" {
		f.Fields = append(f.Fields, [2]string{"algorithm", info.Algorithm})
	}
	if info.Type != txn.TypeNone {
		f.Fields = append(f.Fields, [2]string{"ttl_ms", strconv.FormatInt(info.LifeMs, 10)})
	}
	for _, field := range info.State {
		f.Fields = append(f.Fields, [2]string{field.Name, cmp.Or(field.Decimal, strconv.FormatInt(field.Whole, 10))})
	}
	return f, err
}

func (s site) findSubject(c *engine.Caller, t target) (finding, error) {
	found, err := s.Engine.Inspect(c, t.Subject)
	f := finding{IsExempt: found.Limits == nil, BanMs: found.BanMs}
	for _, l := range found.Limits {
		f.Limits = append(f.Limits, standing{l.Name, l.Rule, l.Limit, l.Remaining, l.ResetMs})
	}
	return f, err
}

// reset takes a header that another site's page cannot send, for browsers too old to
// say where a request is from.
func (s site) reset(w http.ResponseWriter, r *http.Request, user *access.User) {
	if r.Header.Get("X-Requested-With") == "" {
		writeError(w, http.StatusForbidden, errNotFromPage)
		return
	}
	t, ok := targetOf(w, r)
	if !ok {
		return
	}
	line, reset := []string{"DEL", string(t.Name)}, func(c *engine.Caller) (bool, error) { return s.Engine.Delete(c, t.Name) }
	if len(t.Policy) > 0 {
		line, reset = []string{"RL.RESET", string(t.Name), string(t.Policy)}, func(c *engine.Caller) (bool, error) { return s.Engine.Reset(c, t.Subject) }
	}
	if wasThere, ok := ask(s, w, user, t.db, line, reset); ok {
		writeJSON(w, http.StatusOK, map[string]bool{"wasThere": wasThere})
	}
}
