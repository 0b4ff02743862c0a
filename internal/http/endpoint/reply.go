package endpoint

import (
	"encoding/json"
	"net/http"

	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// Begin gives a reply its status and type, and keeps browsers from guessing another or caching it.
func (x *Exchange) Begin(status int, contentType string) {
	header := &x.Response.Header
	header.SetStatusCode(status)
	header.SetContentType(contentType)
	header.SetCanonical([]byte("X-Content-Type-Options"), []byte("nosniff"))
	header.SetCanonical([]byte("Cache-Control"), []byte("no-store"))
	// A browser would hold the request of the dashboard's script to ask for a login, which looks like an outage.
	if status == http.StatusUnauthorized && string(x.Header("X-Requested-With")) != "dashboard" {
		header.Set("WWW-Authenticate", `Basic realm="rlserver", charset="UTF-8"`)
	}
}

// WriteJSON sends a whole reply.
func WriteJSON[T any](x *Exchange, status int, body T) {
	x.Begin(status, "application/json")
	_ = json.NewEncoder(x).Encode(body) // into memory, and of types that have an encoding
}

// WriteError replies with {"error": text}.
func (x *Exchange) WriteError(status int, err error) {
	WriteJSON(x, status, map[string]string{"error": err.Error()})
}

// WriteText replies with one line of plain text.
func (x *Exchange) WriteText(status int, line string) {
	x.Begin(status, "text/plain; charset=utf-8")
	x.SetBodyString(line + "\n")
}

// Adapt serves a route with a handler of net/http.
func Adapt(handler http.Handler) func(*Exchange) {
	serve := fasthttpadaptor.NewFastHTTPHandler(handler)
	return func(x *Exchange) { serve(x.RequestCtx) }
}
