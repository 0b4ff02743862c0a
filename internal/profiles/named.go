package profiles

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/google/pprof/profile"
)

// source is a profile that the runtime keeps all the time, such as heap or goroutine.
type source struct {
	profile *pprof.Profile
	// collectsFirst brings the memory profiles up to date: they are as of the last collection.
	collectsFirst bool
}

func serveNamed(w http.ResponseWriter, r *http.Request, name string) error {
	query := r.URL.Query()
	gc, _ := strconv.Atoi(query.Get("gc"))
	debug, _ := strconv.Atoi(query.Get("debug"))
	s := source{profile: pprof.Lookup(name), collectsFirst: gc > 0}
	if s.profile == nil {
		return errNotFound
	}
	length, err := requestedLength(r, 0)
	switch {
	case err != nil:
		return err
	case length > 0 && debug != 0:
		return fmt.Errorf("%w: seconds and debug cannot be combined", errBadQuery)
	case length > 0:
		extendWriteDeadline(w, r, length)
		change, err := s.changeOver(r.Context(), length)
		if err != nil {
			return err
		}
		offerDownload(w, name+"-delta")
		return change.Write(w)
	case debug != 0:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	default:
		offerDownload(w, name)
	}
	return s.write(w, debug)
}

func (s source) write(w io.Writer, debug int) error {
	if s.collectsFirst {
		runtime.GC()
	}
	return s.profile.WriteTo(w, debug)
}

func (s source) read() (*profile.Profile, error) {
	var encoded bytes.Buffer
	if err := s.write(&encoded, 0); err != nil {
		return nil, err
	}
	return profile.Parse(&encoded)
}

func (s source) changeOver(ctx context.Context, length time.Duration) (*profile.Profile, error) {
	before, err := s.read()
	if err != nil {
		return nil, err
	}
	if err := wait(ctx, length); err != nil {
		return nil, err
	}
	after, err := s.read()
	if err != nil {
		return nil, err
	}
	before.Scale(-1)
	change, err := profile.Merge([]*profile.Profile{before, after})
	if err != nil {
		return nil, err
	}
	change.TimeNanos, change.DurationNanos = after.TimeNanos, after.TimeNanos-before.TimeNanos
	return change, nil
}
