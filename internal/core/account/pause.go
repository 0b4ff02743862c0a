package account

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// A pause is a record that denies a subject's spends until it expires.
const pauses = shards.Transient

// Pause starts one, unless the subject has one that ends later.
func (e *Editor) Pause(length algorithms.Micros) {
	name, until := e.name(pauses, nil, nil), e.Now+length
	if old, _ := e.Records.GetHidden(name); old.Expires < until {
		pause := shards.Entry{Kind: pauseKind, Weight: shards.MaxWeight, Expires: until, State: algorithms.State{Time: e.Now}}
		e.Records.PutHidden(name, pause, nil)
	}
}

// PausedMs returns what is left of the subject's pause, or 0.
func (h *Holder) PausedMs(from source, now algorithms.Micros) int64 {
	pause, _ := from.GetHidden(h.name(pauses, nil, nil))
	return msLeft(&pause, now)
}

// Resume ends the subject's pause.
func (e *Editor) Resume() { e.Records.PutHidden(e.name(pauses, nil, nil), shards.Entry{}, nil) }

func msLeft(pause *shards.Entry, now algorithms.Micros) int64 {
	return max(0, pause.Expires-now).CeilMs()
}
