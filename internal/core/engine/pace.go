package engine

import "time"

// A walk works for a slice and then rests, so that decisions can have its core. While no other command
// comes, its slices grow, since a rest costs more than it asks for.
const (
	shortestSlice = 500 * time.Microsecond
	longestSlice  = 8 * time.Millisecond
	restTime      = 500 * time.Microsecond
)

// pace is how far a caller's walk is into its slice.
type pace struct {
	began time.Time
	slice time.Duration
	// commands is how many the server had run when the slice began.
	commands int64
}

// pause sleeps if a rest is due, since only an idle scheduler polls the network at once.
func (e *Engine) pause(c *Caller) {
	p := &c.pace
	if time.Since(p.began) > 2*longestSlice { // it is a new walk, or has been waiting for its client
		p.began = time.Now()
	}
	if time.Since(p.began) < max(p.slice, shortestSlice) {
		return
	}
	time.Sleep(restTime)
	total := e.Total()
	commands := total.Count(Allowed) + total.Count(Denied) + total.Commands
	if commands-p.commands > 1 { // the walk's last page is one
		p.slice = 0
	} else {
		p.slice = min(2*max(p.slice, shortestSlice), longestSlice)
	}
	p.began, p.commands = time.Now(), commands
}
