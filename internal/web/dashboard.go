package web

import (
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/internal/access"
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
		case user == access.Anyone && s.IsProtected && !isLocalName(r.Host):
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

func (s site) overview(w http.ResponseWriter, _ *http.Request, user *access.User) {
	overview := s.Backend.Overview(user)
	overview.MayReset = user.May(access.Write)
	writeJSON(w, http.StatusOK, overview)
}

// target is a key, or with a policy a subject.
type target struct {
	caller       Caller
	name, policy string
}

func targetOf(w http.ResponseWriter, r *http.Request, user *access.User) (t target, ok bool) {
	query := r.URL.Query()
	db, err := strconv.Atoi("0" + query.Get("db"))
	if err != nil || db >= shards.Databases {
		writeError(w, http.StatusBadRequest, errDatabase)
		return t, false
	}
	return target{Caller{user, db}, unescape(query.Get("name")), query.Get("policy")}, true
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
	t, ok := targetOf(w, r, user)
	var f finding
	if ok && t.policy == "" {
		f, ok = s.findKey(w, t)
	} else if ok {
		f, ok = s.findSubject(w, t, r.URL.Query().Get("anonymous") == "true")
	}
	if ok {
		writeJSON(w, http.StatusOK, f)
	}
}

func (s site) findKey(w http.ResponseWriter, t target) (f finding, ok bool) {
	reply, ok := s.call(w, t.caller, "TYPE", t.name)
	if f.Type = reply.String(); !ok || f.Type == "none" {
		return f, ok
	} else if f.Type != "ratelimit" {
		reply, ok = s.call(w, t.caller, "PTTL", t.name)
		return finding{Type: f.Type, Fields: [][2]string{{"ttl_ms", reply.String()}}}, ok
	}
	reply, ok = s.call(w, t.caller, "RL.INFO", t.name)
	for pair := range slices.Chunk(items(reply), 2) {
		f.Fields = append(f.Fields, [2]string{pair[0].String(), pair[1].String()})
	}
	return f, ok
}

func (s site) findSubject(w http.ResponseWriter, t target, isAnonymous bool) (f finding, ok bool) {
	line := []string{"RL.INSPECT", t.name, t.policy}
	if isAnonymous {
		line = append(line, "ANONYMOUS")
	}
	reply, ok := s.call(w, t.caller, line...)
	fields := reply.Map()
	f = finding{IsExempt: fields["exempt"].Int() == 1, BanMs: fields["ban_ms"].Int()}
	fields["limits"].ForEach(func(limit redcon.RESP) bool {
		l := limit.Map()
		f.Limits = append(f.Limits, standing{l["name"].String(), l["rule"].String(), l["limit"].Int(), l["remaining"].Int(), l["reset_ms"].Int()})
		return true
	})
	return f, ok
}

// reset takes a header that another site's page cannot send, for browsers too old to
// say where a request is from.
func (s site) reset(w http.ResponseWriter, r *http.Request, user *access.User) {
	if r.Header.Get("X-Requested-With") == "" {
		writeError(w, http.StatusForbidden, errNotFromPage)
		return
	}
	t, ok := targetOf(w, r, user)
	line := []string{"DEL", t.name}
	if !ok {
		return
	} else if t.policy != "" {
		line = []string{"RL.RESET", t.name, t.policy}
	}
	if reply, ok := s.call(w, t.caller, line...); ok {
		writeJSON(w, http.StatusOK, map[string]bool{"wasThere": reply.Int() == 1})
	}
}
