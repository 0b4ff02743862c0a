package cluster

import (
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// ShareScript returns once every node that answers has the script.
func (n *Node) ShareScript(source []byte) error {
	if n.State().hasScript(source) {
		return nil
	}
	return n.share(command{LoadScript: &source})
}

// FlushScripts empties every node's script cache.
func (n *Node) FlushScripts() error { return n.share(command{FlushScripts: true}) }

func (n *Node) awaitReadiness() error {
	n.await(n.Lease, func(*State) bool { return n.Readiness() == nil || !n.MaySoonBeReady() })
	return n.Readiness()
}

func (n *Node) share(c command) error {
	if err := n.awaitReadiness(); err != nil {
		return err
	}
	index, err := n.proposeWithRetry(c)
	if err == nil {
		n.awaitEverywhere(index)
	}
	return err
}

// maxOutbox bounds the messages that wait for other nodes. Those beyond it are dropped.
const maxOutbox = 32 << 20

// outbox is the messages published here since the last were sent.
type outbox struct {
	mu       sync.Mutex
	messages []byte
	filled   signal
}

// Publish passes a message on to the other nodes, and does not wait.
func (n *Node) Publish(channel, payload []byte) {
	n.outbox.mu.Lock()
	defer n.outbox.mu.Unlock()
	if len(n.outbox.messages) < maxOutbox {
		n.outbox.messages = codec.AppendText(codec.AppendText(n.outbox.messages, channel), payload)
		n.outbox.filled.broadcast()
	}
}

func (n *Node) sendMessages() {
	for n.running.Err() == nil {
		filled := n.outbox.filled.wait()
		n.outbox.mu.Lock()
		messages := n.outbox.messages
		n.outbox.messages = nil
		n.outbox.mu.Unlock()
		if messages == nil {
			n.waitFor(filled, time.Hour)
		} else {
			n.callOthers(kindPublish, messages)
		}
	}
}

// AskOthers returns the answers of the other nodes' hosts, of those that give one soon.
func (n *Node) AskOthers(request []byte) map[string][]byte { return n.callOthers(kindAsk, request) }

// callOthers calls every other node that is up, and waits for them, but not for long.
func (n *Node) callOthers(k kind, body []byte) map[string][]byte {
	var calls sync.WaitGroup
	var mu sync.Mutex
	replies := map[string][]byte{}
	for name, m := range n.State().Members {
		if !m.IsUp || name == n.Addr {
			continue
		}
		calls.Go(func() {
			if reply, err := n.pool.call(n.running, name, k, body, n.Lease/2); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[name] = reply
			}
		})
	}
	calls.Wait()
	return replies
}
