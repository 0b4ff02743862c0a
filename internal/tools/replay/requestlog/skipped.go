package requestlog

import "fmt"

const maxSkipsShown = 5

// Skipped counts lines that were left out, and remembers the first few.
type Skipped struct {
	Count int64  `json:"count"`
	First []Skip `json:"first,omitempty"`
}

// Skip is a line that was left out.
type Skip struct {
	Line  int64  `json:"line"`
	Cause string `json:"cause"`
}

func (s Skip) String() string { return fmt.Sprintf("line %d: %s", s.Line, s.Cause) }

// Add counts a line.
func (s *Skipped) Add(line int64, cause error) {
	s.Count++
	if len(s.First) < maxSkipsShown {
		s.First = append(s.First, Skip{line, cause.Error()})
	}
}
