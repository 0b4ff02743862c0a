package account

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/shards"
)

// resetMarker stands for all the keys of a subject's per limits, which cannot be listed, so that
// a reset can make them void. It lives as long as any of them does.
//
// Its time is that of their latest change, and its first word the time up to which they are void. Neither
// bears on metered limits, which have ledgers and no keys. Its second word is when the last of their windows ends.
type resetMarker struct {
	shards.Entry
	// denied has the per values of the latest call that such a limit denied, which tells support where to look.
	denied []byte
}

func (r *resetMarker) voidUpTo() algorithms.Micros { return algorithms.Micros(r.State.Words[0]) }

// hasKeys reports whether any that a reset reaches was charged since the last one.
func (r *resetMarker) hasKeys() bool { return r.State.Time > r.voidUpTo() }

func (r *resetMarker) hasOpenLedgers(now algorithms.Micros) bool {
	return algorithms.Micros(r.State.Words[1]) > now
}

func (r *resetMarker) reset() { r.State.Words[0] = uint64(r.State.Time) }

// screen empties an entry that is void. Its time then keeps what is charged next from being so.
func (r *resetMarker) screen(entry *shards.Entry) {
	if void := r.voidUpTo(); void != 0 && entry.State.Time <= void {
		*entry = shards.Entry{State: algorithms.State{Time: void + 1}}
	}
}

func (r *resetMarker) noteKey(changed *shards.Entry) {
	r.keepUntil(changed.Expires)
	r.State.Time = max(r.State.Time, changed.State.Time)
}

func (r *resetMarker) noteLedger(windowEnd algorithms.Micros) {
	// The end is known only to the millisecond, and a reset marker that has not changed is not written again.
	windowEnd -= windowEnd % algorithms.Second
	r.keepUntil(windowEnd)
	r.State.Words[1] = max(r.State.Words[1], uint64(windowEnd))
}

func (r *resetMarker) keepUntil(t algorithms.Micros) {
	r.Kind, r.Weight, r.Expires = resetMarkerKind, shards.MaxWeight, max(r.Expires, t)
}

func (r *resetMarker) noteDenied(pers []grammar.Per) {
	r.denied = r.denied[:0]
	for _, per := range pers {
		r.denied = codec.AppendText(codec.AppendText(r.denied, per.Name), per.Value)
	}
}

// deniedValue returns "" if there is none of that name.
func (r *resetMarker) deniedValue(per string) string {
	for in := codec.NewReader(r.denied); in.More(); {
		if name, value := in.Text(), in.Text(); string(name) == per {
			return string(value)
		}
	}
	return ""
}
