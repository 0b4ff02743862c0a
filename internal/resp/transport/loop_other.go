//go:build !linux

package transport

import "errors"

// loop is only for Linux. Elsewhere every connection keeps its goroutine.
type loop struct{}

func startLoop() (*loop, error) { return nil, errors.ErrUnsupported }

func (*loop) stop()     {}
func (*loop) nudge(int) {}

func (*Conn) joinLoop() bool    { return false }
func (*Conn) sendOnLoop([]byte) {}
