package profiles

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// maxLength bounds seconds=, as a forgotten recording would lock out all others.
const maxLength = time.Hour

// recorder is something that the runtime streams while it is switched on.
type recorder struct {
	name          string
	defaultLength time.Duration
	start         func(io.Writer) error
	stop          func()
}

func (rec recorder) serve(w http.ResponseWriter, r *http.Request) error {
	length, err := requestedLength(r, rec.defaultLength)
	if err != nil {
		return err
	}
	extendWriteDeadline(w, r, length)
	offerDownload(w, rec.name)
	if err := rec.start(w); err != nil {
		return fmt.Errorf("start the %s: %w", rec.name, err)
	}
	defer rec.stop()
	_ = wait(r.Context(), length) // the reply has begun, so it can only end early
	return nil
}

func requestedLength(r *http.Request, fallback time.Duration) (time.Duration, error) {
	text := r.URL.Query().Get("seconds")
	if text == "" {
		return fallback, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds >= 0.001 && seconds <= maxLength.Seconds() {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, fmt.Errorf("%w: seconds must be from 0.001 to %g", errBadQuery, maxLength.Seconds())
}

// extendWriteDeadline makes the server's write timeout count from the profile's end.
func extendWriteDeadline(w http.ResponseWriter, r *http.Request, length time.Duration) {
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	if server != nil && server.WriteTimeout > 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + server.WriteTimeout))
	}
}

func wait(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
