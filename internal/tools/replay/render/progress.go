package render

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// WithProgress returns a reader of the log that draws a bar on the screen, if that is a
// terminal, and a function that clears the bar.
func WithProgress(log, screen *os.File) (reader io.Reader, clearBar func()) {
	if !term.IsTerminal(int(screen.Fd())) {
		return log, func() {}
	}
	size := int64(-1) // a pipe has none, and gets a count of bytes
	if info, err := log.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(screen), progressbar.OptionSetDescription("Replaying"),
		progressbar.OptionSetWidth(24), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	return io.TeeReader(log, ignoringErrors{bar}), func() { _ = bar.Clear() }
}

// ignoringErrors keeps the bar from failing the replay, as it would when a log that is
// still being written outgrows its size.
type ignoringErrors struct{ io.Writer }

func (w ignoringErrors) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}
