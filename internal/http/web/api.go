package web

import (
	_ "embed"
	"errors"
	"net/http"
	"net/url"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

//go:embed openapi.yaml
var openAPI []byte

// route is one of the API's, which openapi.yaml describes. A test holds the two together.
type route struct {
	pattern string
	needs   access.Permission
	syntax  syntax
	serve   func(site, apiCall) error
	// isForAnyHost spares it the check of the Host header that a server with no password makes.
	isForAnyHost bool
	// refusesSitesInText keeps the plain text in which it has always refused another site's page.
	refusesSitesInText bool
}

var (
	subjectParameter   = parameter{"subject", required}
	anonymousParameter = parameter{"anonymous", flag}
)

var apiRoutes = []route{
	{pattern: "POST /v1/check/{policy}", needs: access.Read | access.Check, serve: site.check, isForAnyHost: true, refusesSitesInText: true, syntax: syntax{
		subjectParameter, {"cost", optional}, {"peek", flag}, {"force", flag}, {"atleast", flag}, {"durable", flag},
		{"refund", value}, {"id", value}, {"keep", value}, {"settle", value}, {"unit", pairs}, {"per", pairs}, {"plan", value}, anonymousParameter,
	}},
	{pattern: "GET /v1/inspect/{policy}", needs: access.Read, serve: site.inspect, syntax: syntax{subjectParameter, {"per", pairs}, {"plan", value}, anonymousParameter}},
	{pattern: "POST /v1/reset/{policy}", needs: access.Write, serve: site.resetSubject, syntax: syntax{subjectParameter, {"per", pairs}, anonymousParameter}},
	{pattern: "POST /v1/assign/{policy}", needs: access.Write, serve: site.assign, syntax: syntax{
		subjectParameter, {"plan", value}, {"cycle", value}, {"limit", pairs}, {"per", pairs}, {"for", value}, {"note", value}, anonymousParameter,
	}},
	{pattern: "POST /v1/unassign/{policy}", needs: access.Write, serve: site.unassign, syntax: syntax{
		subjectParameter, {"plan", flag}, {"cycle", flag}, {"limit", list}, {"grants", flag}, {"grant", value}, {"per", pairs}, anonymousParameter,
	}},
	{pattern: "POST /v1/grant/{policy}", needs: access.Write, serve: site.grant, syntax: syntax{
		subjectParameter, {"limit", required}, {"amount", required}, {"for", value}, {"per", pairs}, {"id", value}, {"note", value}, anonymousParameter,
	}},
	{pattern: "GET /v1/usage/{policy}", needs: access.Read, serve: site.usage, syntax: syntax{
		{"limit", required}, {"previous", flag}, {"from", value}, {"to", value}, {"by", value}, {"subject", value}, {"format", optional},
	}},
	{pattern: "POST /v1/purge/{policy}", needs: access.Administer, serve: site.purge, syntax: syntax{{"pattern", required}}},
}

// apiCall is a request that has been admitted and read.
type apiCall struct {
	w          http.ResponseWriter
	r          *http.Request
	user       *access.User
	parameters url.Values
	// options are the words that the parameters stand for.
	options [][]byte
}

func (c apiCall) subject() engine.Subject {
	return engine.Subject{Policy: []byte(c.r.PathValue("policy")), Name: []byte(c.parameters.Get("subject"))}
}

func (s site) addAPI(mux *http.ServeMux) {
	for _, route := range apiRoutes {
		protection := crossSiteProtection()
		if route.refusesSitesInText {
			protection.SetDenyHandler(nil)
		}
		mux.Handle(route.pattern, protection.Handler(s.handlerOf(route)))
	}
	mux.HandleFunc("GET /v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI)
	})
}

var errCrossSite = errors.New("a browser sent this request from another site's page")

func crossSiteProtection() *http.CrossOriginProtection {
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		endpoint.WriteError(w, http.StatusForbidden, errCrossSite)
	}))
	return protection
}

// handlerOf answers an error from the route's own function with 400: that has found a mistake in the parameters.
func (s site) handlerOf(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := apiCall{w: w, r: r, user: s.Admit(w, r, route.needs)}
		if c.user == nil {
			return
		}
		if !route.isForAnyHost && s.IsForeignHost(r, c.user) {
			endpoint.WriteError(w, http.StatusForbidden, endpoint.ErrForeignHost)
			return
		}
		parameters, status, err := readParameters(w, r, route.syntax)
		if err != nil {
			endpoint.WriteError(w, status, err)
			return
		}
		c.parameters = parameters
		c.options, err = route.syntax.options(parameters)
		if err == nil {
			err = route.serve(s, c)
		}
		if err != nil {
			endpoint.WriteError(w, http.StatusBadRequest, err)
		}
	}
}
