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

	"github.com/rlserver/rlserver/internal/codec"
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
		if k == kindForward {
			if session == nil {
				session = n.Host.NewSession()
			}
			body, err = session.Run(body)
		} else {
			body, err = n.answer(k, body)
		}
		k = kindOK
		if err != nil {
			k, body = kindError, []byte(err.Error())
		}
		if w.write(k, body) != nil {
			return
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
		return nil, n.receive(body)
	case kindPersist:
		return nil, n.Host.Persist()
	case kindPropose, kindRelayed:
		var c command
		if err := json.Unmarshal(body, &c); err != nil {
			return nil, err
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
		return nil, n.awaitIndex(uint64(r.Number()))
	case kindPublish:
		for r.More() {
			n.Host.Publish(r.Text(), r.Text())
		}
		return nil, r.Err()
	}
	return nil, fmt.Errorf("unknown call %d", k)
}
