package client

import (
	"errors"
	"fmt"
	"time"
)

// outageWait is the Wait of a denial that only the server's return can lift.
const outageWait = time.Second

// Fallback is what decides during an outage: when the server cannot be reached, does
// not answer in time, or replies that it cannot decide now.
type Fallback struct {
	kind  fallbackKind
	share float64
}

type fallbackKind int

const (
	failOpen fallbackKind = iota + 1
	failClosed
	failLocal
)

// FailOpen allows everything. It suits limits that protect capacity.
func FailOpen() Fallback { return Fallback{kind: failOpen} }

// FailClosed denies whatever the server could deny, with a wait of a second. It suits
// limits that protect money or passwords.
func FailClosed() Fallback { return Fallback{kind: failClosed} }

// FailLocal enforces a share of each limit in this process. The share is above 0 and
// at most 1: for one of four instances, 0.25. A limit is not scaled to below 1.
//
// It starts with nothing spent, and the server never learns what it allowed. It keeps
// about 16 MiB of state at most, and beyond that forgets the keys least recently used.
func FailLocal(share float64) Fallback { return Fallback{kind: failLocal, share: share} }

func (f Fallback) check() error {
	if f.kind == 0 {
		return errors.New("rlserver: Options.OnOutage is required: choose FailOpen, FailClosed or FailLocal")
	}
	if isShare := f.share > 0 && f.share <= 1; f.kind == failLocal && !isShare {
		return fmt.Errorf("rlserver: invalid share %v: expected above 0 and at most 1", f.share)
	}
	return nil
}
