package web

import "net/http"

// addFrontEnd adds another front end's routes, behind the same login as the rest.
func (s site) addFrontEnd(mux *http.ServeMux) {
	for _, route := range s.Routes {
		handle := func(w http.ResponseWriter, r *http.Request) {
			if route.Needs == 0 {
				route.Handle(w, r, nil)
			} else if user := s.Admit(w, r, route.Needs); user != nil {
				route.Handle(w, r, user)
			}
		}
		mux.Handle(route.Pattern, crossSiteProtection().Handler(http.HandlerFunc(handle)))
	}
}
