package endpoint

import (
	"encoding/json"
	"net/http"
)

// SetHeaders gives a reply its type, and keeps browsers from guessing another or caching it.
func SetHeaders(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// WriteJSON sends a whole reply.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	SetHeaders(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

// WriteError replies with {"error": text}.
func WriteError(w http.ResponseWriter, status int, err error) {
	WriteJSON(w, status, map[string]string{"error": err.Error()})
}
