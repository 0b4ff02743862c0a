package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// FromBackup is the From of policies that were restored.
const FromBackup = "a backup"

// Source says where the policies are from.
func (p Policies) Source() string {
	if p.From == FromBackup {
		return p.From
	}
	return "the file of " + p.From
}

// OfferPolicies tells the node what its policies file now holds. That becomes the
// cluster's if it is the file that changed last, or if the cluster has none. The digest is
// of what the text means, so that an edit which alters no policy is no change.
func (n *Node) OfferPolicies(text []byte, digest string, modified time.Time) {
	n.refused.Store(nil) // what it would strand may have gone
	o := &offer{Digest: digest, Text: text, Modified: modified}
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
		return s.isCurrent(n.self) && !n.hasOffered(s) && n.offered.Load() != n.refused.Load()
	}
	for n.running.Err() == nil {
		if !n.await(time.Hour, hasNewOffer) {
			continue
		}
		offered := n.offered.Load()
		o := *offered
		// A state of format 1 has a digest of the text. If that matches, only the digest is new.
		if sum := sha256.Sum256(o.Text); hex.EncodeToString(sum[:]) == n.State().Members[n.Addr].Offered {
			o.Modified, o.IsLive = time.Time{}, false
		}
		isFit, err := true, error(nil)
		if s := n.State(); s.isSupersededBy(&o, s.Members[n.Addr]) {
			n.awaitPolicies()
			isFit, err = n.Host.VetPolicies(o.Text)
		}
		if err == nil && isFit {
			_, err = n.proposeAndWait(command{Offer: &o})
		} else if err == nil {
			n.refused.Store(offered)
		}
		if err != nil {
			n.pause(5 * pollInterval)
		}
	}
}

// loadPolicies gives the host each change. A large file takes it seconds, for which raft must not wait, as leases would end.
func (n *Node) loadPolicies() {
	for n.running.Err() == nil {
		if n.await(time.Hour, func(*State) bool { return !n.hasLoadedPolicies() }) {
			policies := n.wantedPolicies.Load()
			n.Host.SetPolicies(*policies)
			n.loadedPolicies.Store(policies)
			n.changed.broadcast()
		}
	}
}

func (n *Node) hasLoadedPolicies() bool {
	wanted := n.wantedPolicies.Load()
	return wanted == nil || wanted == n.loadedPolicies.Load()
}

// awaitPolicies waits until the host has those of the node's state.
func (n *Node) awaitPolicies() {
	n.await(time.Minute, func(*State) bool { return n.hasLoadedPolicies() })
}

// hasOffered reports whether the cluster has heard of the node's present file, if it has one.
func (n *Node) hasOffered(s *State) bool {
	o := n.offered.Load()
	return o == nil || s.Members[n.Addr].Offered == o.Digest
}

// RestorePolicies puts policies in force, until a node's file changes.
func (n *Node) RestorePolicies(text []byte) error {
	defer n.awaitPolicies()
	return n.share(command{SetPolicies: &Policies{Text: text, From: FromBackup, Modified: time.Now()}})
}
