package main

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strconv"
)

// maxProfileSeconds bounds a recording, as a forgotten one would lock out all others.
const maxProfileSeconds = 3600

// profiles serves /debug/pprof/, less the command line, which may hold a password. It is here because
// importing net/http/pprof adds routes to the default mux, which a program that embeds the server may serve.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64); seconds > maxProfileSeconds {
			http.Error(w, fmt.Sprintf("seconds can be at most %d", maxProfileSeconds), http.StatusBadRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
