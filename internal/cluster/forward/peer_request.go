package forward

import (
	"encoding/json"
	"errors"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/shards"
)

// peerRequestWord, followed by a request in JSON, is a call that only nodes make. Its reply is JSON too.
const peerRequestWord = "?"

type reply struct {
	engine.PeerResponse
	// Fault, unless empty, is an encoded error.
	Fault string `json:",omitempty"`
	// NotFinal, unless nil, is that error with its times.
	NotFinal *ledger.NotFinalError `json:",omitempty"`
	previousError
}

func (o owner) Ask(c *engine.Caller, q *engine.PeerRequest) (engine.PeerResponse, error) {
	request, _ := json.Marshal(q)
	encoded, err := o.call(c, [][]byte{[]byte(peerRequestWord), request}, true)
	var r reply
	if err == nil {
		err = json.Unmarshal(encoded, &r)
	}
	switch {
	case r.NotFinal != nil:
		err = *r.NotFinal
	case r.Fault != "":
		err = o.refusal(r.Fault)
	case r.Error != "":
		err = o.refusal(r.encoded())
	}
	return r.PeerResponse, err
}

// IsPeerRequest reports whether the words of a request's calls are for AnswerPeerRequest.
func IsPeerRequest(words [][]byte) bool {
	return len(words) == 2 && string(words[0]) == peerRequestWord
}

// AnswerPeerRequest appends the reply, unless the request is not this node's to answer.
func AnswerPeerRequest(replies []byte, e *engine.Engine, c *engine.Caller, words [][]byte) []byte {
	var q engine.PeerRequest
	var r reply
	err := json.Unmarshal(words[1], &q)
	if err == nil {
		r.PeerResponse, err = e.Answer(c, &q)
	}
	if errors.Is(err, shards.ErrNotServed) {
		return replies
	}
	if err != nil {
		r = reply{Fault: fault.Encode(err), previousError: toPrevious(err)}
		if notFinal, ok := errors.AsType[ledger.NotFinalError](err); ok {
			r.NotFinal = &notFinal
		}
	}
	encoded, _ := json.Marshal(r)
	return AppendReply(replies, encoded, 0)
}
