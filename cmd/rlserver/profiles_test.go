package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProfilesAreBoundedAndLeaveOutTheCommandLine(t *testing.T) {
	for path, want := range map[string]int{
		"": 200, "heap": 200, "trace?seconds=0.01": 200, "cmdline": 404, "profile?seconds=3601": 400, "heap?seconds=1e999": 400,
	} {
		reply := httptest.NewRecorder()
		profiles().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/debug/pprof/"+path, nil))
		assert.Equal(t, want, reply.Code, path)
	}
}
