package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/shards"
)

// maxGreeting bounds the connections that have yet to show that they are nodes.
const maxGreeting = 1024

// accept takes other nodes' connections until the listener is closed.
func (n *Node) accept() {
	greeting := make(chan struct{}, maxGreeting)
	for {
		conn, err := n.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(20 * time.Millisecond) // most likely out of file descriptors, which passes
			continue
		}
		select {
		case greeting <- struct{}{}:
			n.workers.Go(func() { n.admit(conn, func() { <-greeting }) })
		default:
			_ = conn.Close()
		}
	}
}

func (n *Node) admit(raw net.Conn, greeted func()) {
	stop := context.AfterFunc(n.running, func() { _ = raw.Close() })
	defer stop()
	conn, err := n.Security.accept(raw)
	var caller callerInfo
	if err == nil {
		caller, err = answerGreeting(conn, &n.info)
	}
	greeted()
	n.noteCaller(caller, err)
	switch {
	case errors.Is(err, io.EOF), n.running.Err() != nil:
	case err != nil:
		n.Warn("refused a connection to the cluster port", slog.String("from", raw.RemoteAddr().String()), slog.String("reason", err.Error()))
	case caller.purpose == purposeRaft:
		select {
		case n.raftConns <- conn:
			return
		case <-n.running.Done():
		}
	case caller.purpose == purposeCalls:
		n.answerCalls(newWire(conn))
	}
	_ = raw.Close()
}

func (n *Node) answerCalls(w wire) {
	var session Session
	defer func() {
		if session != nil {
			session.Close()
		}
	}()
	for {
		k, body, err := w.read()
		if err != nil {
			return
		}
		if session == nil && (k == kindForward || k == kindShared) {
			session = n.Host.NewSession()
		}
		switch k {
		case kindForward:
			body, err = session.Run(body)
		case kindShared:
			body, err = session.RunShared(body)
		case kindCopy:
			body, err = nil, n.answerCopy(&w, body)
		default:
			body, err = n.answer(k, body)
		}
		k = kindOK
		if err != nil {
			k, body = kindError, []byte(err.Error())
		}
		if w.write(k, body) != nil {
			return
		}
		if session != nil {
			session.Sent()
		}
		if cap(w.in) > 64*keptBufferSize {
			w.in = nil
		}
	}
}

func (n *Node) answer(k kind, body []byte) ([]byte, error) {
	r := codec.NewReader(body)
	switch k {
	case kindRecords:
		return n.receive(body)
	case kindPersist:
		if r.More() && r.Word() != n.self.Run { // what the caller sent to that run may be gone
			return nil, errStaleRun
		}
		return nil, n.persist()
	case kindRestore:
		evicted, err := n.restoreHere(algorithms.Micros(r.Word()), r.Rest())
		return codec.AppendNumber(nil, evicted), err
	case kindPropose, kindRelayed:
		var c command
		if err := json.Unmarshal(body, &c); err != nil {
			return nil, err
		}
		if c.Protocol > LatestProtocol { // it would go on without the parts that are unknown here
			return nil, shards.ErrNotUpgraded
		}
		result, err := n.commit(&c, k == kindPropose)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	case kindStatus:
		return json.Marshal(n.Status())
	case kindAsk:
		return n.Host.Answer(body)
	case kindAwait:
		index := uint64(r.Number())
		err := n.awaitIndex(index)
		if index != 0 { // which asks only for the time
			n.awaitPolicies()
		}
		return codec.AppendWord(nil, uint64(n.Now())), err
	case kindPublish:
		for r.More() {
			n.Host.Publish(r.Text(), r.Text())
		}
		return nil, r.Err()
	}
	return nil, fmt.Errorf("unknown call %d", k)
}

// persist returns once all that the store has is on disk.
func (n *Node) persist() error {
	ctx, cancel := context.WithTimeout(n.running, 2*n.Lease)
	defer cancel()
	return n.Host.AwaitDurable(ctx, n.Log.Latest())
}
