package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/codec"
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

func (n *Node) share(c command) error {
	n.await(n.Lease, func(*State) bool { return n.Readiness() == nil || !n.MaySoonBeReady() })
	if err := n.Readiness(); err != nil {
		return err
	}
	index, err := n.proposeWithRetry(c)
	if err == nil {
		n.awaitEverywhere(index)
	}
	return err
}

// OfferPolicies tells the node what its policies file now holds. That becomes the
// cluster's if it is the file that changed last, or if the cluster has none.
func (n *Node) OfferPolicies(text []byte, modified time.Time) {
	sum := sha256.Sum256(text)
	o := &offer{Digest: hex.EncodeToString(sum[:]), Text: text, Modified: modified}
	if last := n.offered.Load(); last != nil && last.Digest == o.Digest {
		return
	} else if last != nil {
		o.Modified, o.IsLive = time.Now(), true // a file that is moved into place keeps its old time
	}
	n.offered.Store(o)
	n.changed.broadcast()
}

func (n *Node) offerPolicies() {
	hasNewOffer := func(s *State) bool {
		o := n.offered.Load()
		return o != nil && s.isCurrent(n.self) && s.Members[n.Addr].Offered != o.Digest
	}
	for n.running.Err() == nil {
		if !n.await(time.Hour, hasNewOffer) {
			continue
		}
		o := n.offered.Load()
		if _, err := n.proposeAndWait(command{Offer: o}); err != nil {
			n.pause(5 * pollInterval)
		} else if policies := n.State().Policies; string(policies.Text) != string(o.Text) {
			n.Logger.Warn("this node's policies file differs from the cluster's policies, which stay in force until a file changes", "from", policies.From)
		}
	}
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
