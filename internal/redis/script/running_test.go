package script

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

// killingHost kills the script during its command, just before it stops the script for its own reason.
type killingHost struct {
	host
	engine *Engine
}

func (h *killingHost) Call([][]byte, bool, func() error) ([]byte, bool, error) {
	h.engine.KillOldest(func(*Running) bool { return true })
	return nil, false, errors.New("run it again with more keys")
}

func TestAKillOutranksAnotherStop(t *testing.T) {
	e := newEngine()
	_, err := runOn(t, e, &killingHost{engine: e}, "for i = 1, 1e6 do end redis.call('x')")
	assert.ErrorIs(t, err, errKilled)
}
