package profiles

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(ctx context.Context, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	Handler().ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, prefix+path, nil))
	return reply
}

func startServer(t *testing.T, timeout time.Duration) (url string) {
	mux := http.NewServeMux()
	mux.Handle("GET "+prefix, Handler())
	server := httptest.NewUnstartedServer(mux)
	server.Config.WriteTimeout = timeout
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + prefix
}

func TestEachProfileIsListedAndServed(t *testing.T) {
	index := get(t.Context(), "").Body.String()
	for _, p := range pprof.Profiles() {
		assert.Contains(t, index, p.Name()+"?debug=1")
		for _, query := range []string{"", "?seconds=0.001"} {
			_, err := profile.Parse(get(t.Context(), p.Name()+query).Body)
			assert.NoError(t, err, p.Name()+query)
		}
		assert.Equal(t, "text/plain; charset=utf-8", get(t.Context(), p.Name()+"?debug=1").Header().Get("Content-Type"))
	}
	assert.Contains(t, get(t.Context(), "goroutine?debug=2").Body.String(), "[running]")
}

func TestRefusals(t *testing.T) {
	for path, status := range map[string]int{
		"cmdline": 404, "symbol": 404, "nothing": 404, "heap/more": 404,
		"profile?seconds=3601": 400, "profile?seconds=0": 400, "trace?seconds=-1": 400, "trace?seconds=NaN": 400,
		"heap?seconds=soon": 400, "heap?seconds=1&debug=1": 400,
	} {
		assert.Equal(t, status, get(t.Context(), path).Code, path)
	}
}

func TestGCCollectsFirst(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	get(t.Context(), "heap?gc=1")
	runtime.ReadMemStats(&after)
	assert.Equal(t, before.NumForcedGC+1, after.NumForcedGC)
}

var things = pprof.NewProfile("things")

func TestSecondsShowsOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		add := func(n int) {
			for range n {
				things.Add(new(int), 0)
			}
		}
		add(5)
		time.AfterFunc(time.Second, func() { add(2) })
		change, err := profile.Parse(get(t.Context(), "things?seconds=60").Body)
		require.NoError(t, err)
		require.Len(t, change.Sample, 1)
		assert.Equal(t, []int64{2}, change.Sample[0].Value)
		assert.Equal(t, time.Minute, time.Duration(change.DurationNanos))
	})
}

func TestASecondCPUProfileIsRefused(t *testing.T) {
	require.NoError(t, pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()
	reply := get(t.Context(), "profile")
	assert.Equal(t, 500, reply.Code)
	assert.Contains(t, reply.Body.String(), "already in use")
	assert.Empty(t, reply.Header().Get("Content-Disposition"))
}

func TestAProfileEndsWhenItsClientLeaves(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"profile", "trace", "heap"} {
		get(gone, name+"?seconds=3600")
		assert.Equal(t, 200, get(t.Context(), name+"?seconds=0.001").Code, name)
	}
}

// deadlineRecorder notes the write deadline that it is given.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (d *deadlineRecorder) SetWriteDeadline(deadline time.Time) error {
	d.deadline = deadline
	return nil
}

func TestTheWriteTimeoutCountsFromAProfilesEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), http.ServerContextKey, &http.Server{WriteTimeout: time.Hour}))
	cancel()
	for _, name := range []string{"profile", "trace", "heap"} {
		reply := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
		Handler().ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, prefix+name+"?seconds=3600", nil))
		assert.WithinDuration(t, time.Now().Add(2*time.Hour), reply.deadline, time.Minute, name)
	}
}

func TestTrace(t *testing.T) {
	assert.Regexp(t, `^go 1\.\d+ trace`, get(t.Context(), "trace?seconds=0.01").Body.String())
}

func TestGoToolPprof(t *testing.T) {
	if testing.Short() {
		t.Skip("the tool may have to be built")
	}
	t.Setenv("PPROF_TMPDIR", t.TempDir())
	url := startServer(t, time.Minute)
	for path, want := range map[string]string{
		"heap": "Type: inuse_space", "goroutine": "runtime.gopark", "profile?seconds=1": "Type: cpu", "cmdline": "unknown profile",
	} {
		output, _ := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-top", url+path).CombinedOutput()
		assert.Contains(t, string(output), want)
	}
}

func TestNoImportAddsRoutes(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps").Output()
	require.NoError(t, err)
	assert.NotContains(t, strings.Fields(string(output)), "net/http/pprof")
	assert.NotContains(t, strings.Fields(string(output)), "expvar")
}
