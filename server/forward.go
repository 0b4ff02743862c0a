package server

import (
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/shards"
)

// batch is calls on their way to one other node.
//
// A request is the caller's session, and then each call as a count and its words. A
// reply has, for each call that ran, how long to hold it and its RESP. Once a node
// declines a call it runs none after it, so a key's calls never overtake each other.
type batch struct {
	owner   string
	request []byte
	link    *cluster.Link
	// isLent says that the link is the caller's to release.
	isLent bool

	unsent    error
	hasReply  bool
	replies   codec.Reader
	uncertain error
}

func (c *conn) beginBatch(b *batch, owner string, j job, keepsWatches bool) {
	request := b.request[:0]
	for _, flag := range []bool{j.isExec, keepsWatches, c.out.RESP3} {
		request = codec.AppendFlag(request, flag)
	}
	request = codec.AppendText(codec.AppendNumber(request, j.slot-noSlot), c.remoteName)
	request = codec.AppendNumber(append(codec.AppendText(request, c.user.Name), byte(c.user.Permissions)), len(c.user.Prefixes))
	for _, prefix := range c.user.Prefixes {
		request = codec.AppendText(request, prefix)
	}
	*b = batch{owner: owner, request: request}
}

func (c *conn) addCall(b *batch, next *call) {
	words, args := next.cmd.words, next.args
	if source := c.sourceOf(next); source != nil {
		words, args = [][]byte{[]byte("EVAL"), source}, args[1:]
	}
	b.request = codec.AppendNumber(b.request, len(words)+len(args))
	for _, word := range words {
		b.request = codec.AppendText(b.request, word)
	}
	for _, arg := range args {
		b.request = codec.AppendText(b.request, arg)
	}
}

// sourceOf returns a call's script, if it has one that this node knows. To send that
// along lets EVALSHA follow EVAL for any key, as it does on one server.
func (c *conn) sourceOf(next *call) []byte {
	switch {
	case !next.cmd.is(flagScript) || c.server.config.NoScripts:
	case next.cmd.name == "eval":
		_, _ = c.server.scripts.Compile(next.args[0]) // the owner reports any mistake
	default:
		if s := c.server.scripts.Find(next.args[0]); s != nil {
			return s.Source()
		}
	}
	return nil
}

// sendBatch uses the link that it is given, or else borrows one.
func (c *conn) sendBatch(b *batch, link *cluster.Link) {
	if b.link, b.isLent = link, link != nil; link == nil {
		b.link, b.unsent = c.server.cluster.Borrow(b.owner)
	}
	if b.unsent == nil {
		// An owner that fails is noticed sooner, by its lease.
		patience := 2*c.server.cluster.Lease + 4*c.server.config.ScriptTimeLimit
		b.unsent = b.link.Forward(b.request, time.Now().Add(patience))
	}
	c.now = c.server.now() // as after any wait
}

// takeReply writes the reply to the batch's next call. It returns
// shards.ErrNotServed if that has certainly not run.
func (c *conn) takeReply(b *batch) error {
	if !b.hasReply && b.unsent == nil {
		replies, err := b.link.Receive()
		b.hasReply, b.replies, b.uncertain = true, codec.NewReader(replies), err
		c.now = c.server.now() // the lease may have ended meanwhile
	}
	if b.uncertain != nil {
		// Not CLUSTERDOWN or TRYAGAIN, which clients would send again, and so charge twice.
		return resp.Error("IOERR lost touch with the node " + b.owner + " while it had this command, which may or may not have run")
	} else if !b.replies.More() {
		return shards.ErrNotServed
	}
	if hold := algorithms.Micros(b.replies.Number()); hold > 0 {
		c.holdUntil = c.server.now() + hold
	}
	c.out.Raw(b.replies.Text())
	return nil
}

func (b *batch) release() {
	if b.link != nil && !b.isLent {
		b.link.Release()
	}
	request := b.request
	if *b = (batch{}); cap(request) <= batchSize {
		b.request = request
	}
}

// forward runs one job at another node. A link that is given has watches to keep.
func (c *conn) forward(owner string, j *job, link *cluster.Link) error {
	var b batch
	defer b.release()
	c.beginBatch(&b, owner, *j, link != nil && c.router.watch.isSet)
	for i := range j.calls {
		c.addCall(&b, &j.calls[i])
	}
	if c.sendBatch(&b, link); b.unsent != nil {
		return unreachable(owner, b.unsent)
	}
	return c.takeReply(&b)
}

// unreachable is answered at once. To wait for a failover would hold up the
// connection's calls for other nodes' keys.
func unreachable(owner string, cause error) error {
	return clusterDown(fmt.Errorf("cannot reach the node %s, which has this key: %w", owner, cause))
}
