package account

import (
	"bytes"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// A fingerprint matches no pattern and no prefix. So what its secret matches is kept in a label, for the
// commands and exports that have only the fingerprint. Most secrets match nothing, and have none.

// Label is what a secret has matched.
type Label struct {
	// Pattern is that of an override with a wildcard, and Prefix the longest of the users'.
	Pattern, Prefix []byte
}

// labelMark takes the place of a limit in a label's name. No escaped name has it.
const labelMark = "%~"

// A label that outlasts the subject's keys is written again after labelRefresh, so that its age tells when nothing needs it.
const (
	labelRefresh = algorithms.Day
	// labelSlack is that, and the longest period of a bill.
	labelSlack = 400 * algorithms.Day
)

func (l *Label) isEmpty() bool { return len(l.Pattern)+len(l.Prefix) == 0 }

func (l *Label) appendTo(buf []byte) []byte {
	return codec.AppendText(codec.AppendText(buf, l.Pattern), l.Prefix)
}

func appendLabelName(buf, tag []byte, own policy.KeyText) []byte {
	own.Limit = []byte(labelMark)
	start := len(buf)
	buf = own.Append(resetMarkers.BeginName(buf, tag))
	shards.EndName(buf[start:])
	return buf
}

func (h *Holder) labelName() []byte { return appendLabelName(nil, policy.TagOf(h.Subject), h.text()) }

// ReadLabel fills in the label of a holder whose secret is not at hand.
func (h *Holder) ReadLabel(from source) {
	_, value := from.GetHidden(h.labelName())
	in := codec.NewReader(bytes.Clone(value))
	h.Label = Label{in.Text(), in.Text()}
}

// storeLabel keeps a check's label for as long as anything else of its subject.
func (c *Check) storeLabel(space limiter.Keyspace, key *shards.Key) {
	now, lastKey := space.Now(), algorithms.Micros(0)
	for i := range c.request.Layers {
		if layer := &c.request.Layers[i]; layer.Changed {
			lastKey = max(lastKey, layer.Entry.Expires, now+1)
		}
	}
	if lastKey == 0 && c.Purpose != ToRefresh {
		return
	}
	c.labelText = c.holder.Label.appendTo(c.labelText[:0])
	isSame := bytes.Equal(space.GetHidden(key, &c.entry), c.labelText)
	switch isPinned := c.entry.Weight == shards.Pinned; {
	case isSame && isPinned && now-c.entry.State.Time < labelRefresh:
		return
	case isPinned || c.Policy.HasMetered || len(c.terms) > 0:
		c.entry = pinned(labelKind)
	case isSame && c.entry.Expires >= lastKey:
		return
	default: // for twice as long as it must be, so that it is seldom written
		c.entry = shards.Entry{Kind: labelKind, Weight: shards.MaxWeight, Expires: max(c.entry.Expires, 2*lastKey-now)}
	}
	c.entry.State.Time = now
	space.PutHidden(key, &c.entry, c.labelText)
}
