package forward

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/ledger"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// questionWord, followed by a question in JSON, is a call that only nodes make. Its reply is JSON too.
const questionWord = "?"

type reply struct {
	engine.Answer
	// Error, unless empty, is the text of one, and Refusal the name of its type.
	Error, Refusal string `json:",omitempty"`
	// NotFinal, unless nil, is the error.
	NotFinal *ledger.NotFinalError `json:",omitempty"`
}

// refusals are the errors that keep their type on the way back.
var refusals = map[string]struct {
	is   func(error) bool
	make func(text string) error
}{
	"call": {
		func(err error) bool { return isA[policy.CallError](err) || isA[limiter.InvalidError](err) },
		func(text string) error { return policy.CallError(text) },
	},
	"reused id": {func(err error) bool { return errors.Is(err, limiter.ErrReusedID) }, func(string) error { return limiter.ErrReusedID }},
	"upgrade":   {func(err error) bool { return errors.Is(err, shards.ErrNotUpgraded) }, func(string) error { return shards.ErrNotUpgraded }},
	"memory":    {func(err error) bool { return errors.Is(err, limiter.ErrOutOfMemory) }, func(string) error { return limiter.ErrOutOfMemory }},
}

func (o owner) Ask(c *engine.Caller, q *engine.Question) (engine.Answer, error) {
	question, _ := json.Marshal(q)
	encoded, err := o.call(c, [][]byte{[]byte(questionWord), question})
	var r reply
	if err == nil {
		err = json.Unmarshal(encoded, &r)
	}
	switch refusal, isKnown := refusals[r.Refusal]; {
	case r.NotFinal != nil:
		err = *r.NotFinal
	case isKnown:
		err = refusal.make(r.Error)
	case r.Error != "":
		err = fmt.Errorf("the node %s answered: %s", o.member, r.Error)
	}
	return r.Answer, err
}

// IsQuestion reports whether the words of a request's calls are for AnswerQuestion.
func IsQuestion(words [][]byte) bool { return len(words) == 2 && string(words[0]) == questionWord }

// AnswerQuestion appends the reply, unless the question is not this node's to answer.
func AnswerQuestion(replies []byte, e *engine.Engine, c *engine.Caller, words [][]byte) []byte {
	var q engine.Question
	var r reply
	err := json.Unmarshal(words[1], &q)
	if err == nil {
		r.Answer, err = e.Answer(c, &q)
	}
	if errors.Is(err, shards.ErrNotServed) {
		return replies
	}
	if err != nil {
		r = reply{Error: err.Error()}
		if notFinal, ok := errors.AsType[ledger.NotFinalError](err); ok {
			r.NotFinal = &notFinal
		}
		for name, refusal := range refusals {
			if refusal.is(err) {
				r.Refusal = name
			}
		}
	}
	encoded, _ := json.Marshal(r)
	return AppendReply(replies, encoded, 0)
}
