package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// meter shows progress: as a bar on a terminal, and otherwise as a line now and then.
type meter struct {
	title    string
	screen   *os.File
	bar      *progressbar.ProgressBar
	lastLine time.Time
	// countsItems is for progress that is not in bytes.
	countsItems bool
}

func newMeter(title string, screen *os.File) *meter {
	return &meter{title: title, screen: screen, lastLine: time.Now()}
}

// show takes a total of -1 for one that is not known.
func (m *meter) show(done, total int64) {
	if m.bar == nil && term.IsTerminal(int(m.screen.Fd())) {
		m.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(m.screen), progressbar.OptionSetDescription(m.title),
			progressbar.OptionSetWidth(24), progressbar.OptionShowBytes(!m.countsItems), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	switch {
	case m.bar != nil:
		_ = m.bar.Set64(done)
	case time.Since(m.lastLine) >= time.Second:
		m.lastLine = time.Now()
		line := m.title + ": " + humanize.Bytes(uint64(done))
		if m.countsItems {
			line = m.title + ": " + humanize.Comma(done)
		} else if total >= 0 {
			line += " of " + humanize.Bytes(uint64(total))
		}
		_, _ = fmt.Fprintln(m.screen, line)
	}
}

func (m *meter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}
