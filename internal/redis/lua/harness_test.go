package lua

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var errTooManySteps = errors.New("too many steps")

var environment = NewEnvironment("user_script", nil)

// stepLimit is a host that stops a run after so many steps.
type stepLimit struct {
	m     *Machine
	steps int64
}

func (l *stepLimit) Poll() error {
	if l.m.Steps() > l.steps {
		return errTooManySteps
	}
	return nil
}

func newMachine(steps int64) *Machine {
	limit := &stepLimit{steps: steps}
	limit.m = environment.NewMachine(limit)
	return limit.m
}

const ampleSteps = 2e9

// runOn returns a chunk's first result as text, or what ended it.
func runOn(t *testing.T, m *Machine, source string) (result string, err error) {
	t.Helper()
	p, err := environment.Compile([]byte(source))
	require.NoError(t, err, source)
	m.Reset()
	err = m.Protect(func() { result = strings.Clone(m.Execute(p).String()) })
	return result, err
}

// show runs a chunk, and returns all its results as text, or its error.
func show(t *testing.T, chunk string) string {
	t.Helper()
	text, err := runOn(t, newMachine(ampleSteps), `local function show(_, ...) local texts = {} `+
		`for i = 1, select('#', ...) do texts[i] = tostring((select(i, ...))) end return table.concat(texts, ' ') end `+
		`return show(pcall(function() `+chunk+` end))`)
	require.NoError(t, err, chunk)
	return text
}
