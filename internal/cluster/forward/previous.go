package forward

import (
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// This file has all that forwarding needs for nodes of the previous release, whose errors have no kinds.

// previousRefusals are its names for those of a request's errors that it tells apart.
var previousRefusals = map[string]fault.Kind{"call": fault.Invalid, "reused id": fault.ReusedID, "memory": fault.Full}

// previousError is an error in a reply to a request.
type previousError struct {
	Error, Refusal string `json:",omitempty"`
}

func toPrevious(err error) previousError {
	for name, kind := range previousRefusals {
		if kind == fault.KindOf(err) {
			return previousError{err.Error(), name}
		}
	}
	return previousError{Error: err.Error()}
}

func (e previousError) encoded() string {
	if kind, isKnown := previousRefusals[e.Refusal]; isKnown {
		return fault.Encode(fault.New(kind, e.Error))
	}
	return fault.Encode(fault.New(fault.Failed, e.Error))
}

// fromPreviousReply gives an error reply of RESP the one kind that its text tells.
func fromPreviousReply(reply string) string {
	if reply == "ERR "+limiter.ErrReusedID.Error() {
		return fault.Encode(limiter.ErrReusedID)
	}
	return reply
}

// mayAskForKinds reports whether every node can read that in a header.
func (r *Router) mayAskForKinds() bool { return r.Node.State().IsUpgraded() }
