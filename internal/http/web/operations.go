package web

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

func writeHealth(x *endpoint.Exchange, problem error) {
	if problem != nil {
		x.WriteText(http.StatusServiceUnavailable, problem.Error())
	} else {
		x.WriteText(http.StatusOK, "ok")
	}
}

func (s *site) addMetrics() {
	all, confined := endpoint.Adapt(s.Metrics), endpoint.Adapt(s.ConfinedMetrics)
	s.routes.Add("GET /metrics", func(x *endpoint.Exchange) {
		switch {
		case !x.Admit(access.Scrape|access.Read, endpoint.AnyHost):
		case x.User.Prefixes != nil:
			confined(x)
		default:
			all(x)
		}
	})
}

func (s *site) addProfiles() {
	if s.Profiles == nil {
		return
	}
	profile := endpoint.Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Profiles.ServeHTTP(streamed{w}, r.WithContext(s.Serving))
	}))
	for _, pattern := range []string{"GET /debug/pprof/", "GET /debug/pprof/{name}"} {
		s.routes.Add(pattern, func(x *endpoint.Exchange) {
			if x.Admit(access.Administer, endpoint.AnyHost) {
				profile(x)
			}
		})
	}
}

// streamed sends each write at once, or a long trace would pile up in memory.
type streamed struct{ http.ResponseWriter }

func (s streamed) Write(p []byte) (int, error) {
	n, err := s.ResponseWriter.Write(p)
	return n, cmp.Or(err, http.NewResponseController(s.ResponseWriter).Flush())
}

// addFrontEnd adds another front end's routes, behind the same login as the rest.
func (s *site) addFrontEnd() {
	for _, route := range s.Routes {
		s.routes.Add(route.Pattern, func(x *endpoint.Exchange) {
			switch {
			case route.Needs != 0 && !x.Admit(route.Needs, endpoint.AnyHost):
			case callOf(x).isBodyTooLarge:
				x.WriteText(http.StatusBadRequest, fmt.Sprintf("the body is too large: at most %d bytes", route.MaxBodySize))
			default:
				route.Handle(x.RequestCtx, x.User)
			}
		})
	}
}
