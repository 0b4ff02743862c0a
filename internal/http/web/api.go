package web

import (
	_ "embed"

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
	serve   func(*site, *call) error
	hosts   endpoint.Hosts
}

var (
	subjectParameter   = parameter{"subject", required}
	anonymousParameter = parameter{"anonymous", flag}
)

var apiRoutes = []route{
	{pattern: "POST /v1/check/{policy}", needs: access.Read | access.Check, serve: (*site).check, hosts: endpoint.AnyHost, syntax: syntax{
		subjectParameter, {"cost", optional}, {"peek", flag}, {"force", flag}, {"atleast", flag}, {"durable", flag},
		{"refund", value}, {"id", value}, {"keep", value}, {"settle", value}, {"unit", pairs}, {"per", pairs}, {"plan", value}, anonymousParameter,
		{"queue", value}, {"block", flag}, {"priority", value}, {"share", value}, {"weight", value}, {"notify", value},
	}},
	{pattern: "POST /v1/report/{policy}", needs: access.Check, serve: (*site).report, hosts: endpoint.AnyHost, syntax: syntax{
		subjectParameter, {"pause", value}, {"left", pairs}, {"per", pairs}, {"plan", value}, anonymousParameter,
	}},
	{pattern: "GET /v1/inspect/{policy}", needs: access.Read, serve: (*site).inspect, syntax: syntax{subjectParameter, {"per", pairs}, {"plan", value}, anonymousParameter}},
	{pattern: "POST /v1/reset/{policy}", needs: access.Check, serve: (*site).resetSubject, syntax: syntax{subjectParameter, {"per", pairs}, anonymousParameter}},
	{pattern: "POST /v1/assign/{policy}", needs: access.Write, serve: (*site).assign, syntax: syntax{
		subjectParameter, {"plan", value}, {"cycle", value}, {"limit", pairs}, {"per", pairs}, {"for", value}, {"note", value}, anonymousParameter,
	}},
	{pattern: "POST /v1/unassign/{policy}", needs: access.Write, serve: (*site).unassign, syntax: syntax{
		subjectParameter, {"plan", flag}, {"cycle", flag}, {"limit", list}, {"grants", flag}, {"grant", value}, {"per", pairs}, anonymousParameter,
	}},
	{pattern: "POST /v1/grant/{policy}", needs: access.Write, serve: (*site).grant, syntax: syntax{
		subjectParameter, {"limit", required}, {"amount", required}, {"for", value}, {"per", pairs}, {"id", value}, {"note", value}, anonymousParameter,
	}},
	{pattern: "GET /v1/usage/{policy}", needs: access.Read, serve: (*site).usage, syntax: syntax{
		{"limit", required}, {"previous", flag}, {"from", value}, {"to", value}, {"by", value}, {"subject", value}, {"format", optional},
	}},
	{pattern: "POST /v1/purge/{policy}", needs: access.Administer, serve: (*site).purge, syntax: syntax{{"pattern", required}}},
}

func (c *call) subject() engine.Subject {
	return engine.Subject{Policy: c.Name, Name: c.parameters.get("subject")}
}

func (s *site) addAPI() {
	for i := range apiRoutes {
		s.routes.Add(apiRoutes[i].pattern, func(x *endpoint.Exchange) { s.serveAPI(callOf(x), &apiRoutes[i]) })
	}
	s.routes.Add("GET /v1/openapi.yaml", func(x *endpoint.Exchange) { x.Success("application/yaml", openAPI) })
}

// serveAPI answers an error from the route's own function with 400: that has found a mistake in the parameters.
func (s *site) serveAPI(c *call, route *route) {
	if !c.Admit(route.needs, route.hosts) {
		return
	}
	status, err := c.readParameters(route.syntax)
	if err == nil {
		err = route.serve(s, c)
	}
	if err != nil {
		c.WriteError(status, err)
	}
}
