package endpoint

import (
	"encoding/json"
	"net/http"

	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// SetHeaders gives a reply its type, and keeps browsers from guessing another or caching it.
func (x *Exchange) SetHeaders(contentType string) {
	header := &x.Response.Header
	header.SetContentType(contentType)
	header.SetCanonical([]byte("X-Content-Type-Options"), []byte("nosniff"))
	header.SetCanonical([]byte("Cache-Control"), []byte("no-store"))
}

// WriteJSON sends a whole reply.
func WriteJSON[T any](x *Exchange, status int, body T) {
	x.SetHeaders("application/json")
	x.SetStatusCode(status)
	_ = json.NewEncoder(x).Encode(body) // into memory, and of types that have an encoding
}

// WriteError replies with {"error": text}.
func (x *Exchange) WriteError(status int, err error) {
	WriteJSON(x, status, map[string]string{"error": err.Error()})
}

// WriteText replies with one line of plain text.
func (x *Exchange) WriteText(status int, line string) {
	x.SetHeaders("text/plain; charset=utf-8")
	x.SetStatusCode(status)
	x.SetBodyString(line + "\n")
}

// Adapt serves a route with a handler of net/http.
func Adapt(handler http.Handler) func(*Exchange) {
	serve := fasthttpadaptor.NewFastHTTPHandler(handler)
	return func(x *Exchange) { serve(x.RequestCtx) }
}
