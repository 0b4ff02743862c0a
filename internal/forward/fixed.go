package forward

import (
	"bytes"
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/shards"
)

func (o owner) DecideFixed(c *engine.Caller, req *engine.Request, result *engine.Result) error {
	words := [][]byte{[]byte("RL.FIXED"), req.Layers[0].Key}
	for _, word := range grammar.SpellFixed(&req.Request) {
		words = append(words, []byte(word))
	}
	encoded, err := o.share(c, words)
	if errors.Is(err, shards.ErrNotServed) { // perhaps it had to wait, which a shared frame does not
		encoded, err = o.call(c, words)
	}
	if err == nil {
		err = o.readDecision(c, encoded, result)
	}
	result.Algorithm = algorithms.Fixed
	return err
}

// share is call for a decision that may go in one frame with other clients'.
func (o owner) share(c *engine.Caller, words [][]byte) ([]byte, error) {
	var b Batch
	defer b.Release()
	b.Begin(o.member, o.header(c))
	b.Add(nil, words, true)
	if err := b.SendOrShare(o.router); err != nil {
		return nil, err
	}
	reply, _, err := b.Next()
	return bytes.Clone(reply), err
}

func (o owner) header(c *engine.Caller) *Header {
	return &Header{Slot: o.slot, Client: c.Name, User: c.User, IsUncounted: c.IsUncounted}
}
