package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/shards"
)

const (
	// subdirectory of the data directory holds the identity, and raft's files.
	subdirectory = "cluster"
	identityName = "node.json"
)

// identity is what a node remembers of itself.
type identity struct {
	// Format is the protocol in force, and so that of the commands and snapshots in raft's files.
	Format               Protocol
	Member               string
	Cluster, Disk, Start uint64
	WasClean             bool
	// Lineage is that of the keys' files.
	Lineage uint64 `json:",omitempty"`
	// IsCatchingUp says that raft's files were empty at a start, and do not yet have all that
	// the node may have known before.
	IsCatchingUp bool `json:",omitempty"`
	// UnvettedIndex is where raft's log ended at the first start since the cluster last let
	// the node in. The log catches up even if it is not let in, which would hide an older copy.
	UnvettedIndex uint64 `json:",omitempty"`
}

// IsNodeDirectory reports whether a data directory is a cluster node's.
func IsNodeDirectory(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, subdirectory, identityName))
	return err == nil
}

func (n *Node) path(name string) string { return filepath.Join(n.Dir, subdirectory, name) }

func (n *Node) loadIdentity() (id identity, err error) {
	data, err := os.ReadFile(n.path(identityName))
	if errors.Is(err, fs.ErrNotExist) {
		if err := n.checkDataCarriesOver(); err != nil {
			return id, err
		}
		return identity{Format: previousProtocol, Member: n.Addr, Disk: rand.Uint64(), IsCatchingUp: true}, persist.MakeDir(n.path(""))
	}
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	switch {
	case err != nil:
		return id, fmt.Errorf("cannot load %s: %w. To join the cluster afresh, empty %s", n.path(identityName), err, n.Dir)
	case id.Format > LatestProtocol:
		return id, fmt.Errorf("%s is in format %d, which is newer than this release's: run the release that wrote it", n.path(identityName), id.Format)
	case id.Member != n.Addr && id.Cluster != 0:
		return id, n.wrongNameError(id)
	}
	return id, nil
}

// checkDataCarriesOver refuses a single server's directory if the cluster would lose any of its keys.
func (n *Node) checkDataCarriesOver() error {
	if n.Store.Bytes() > 0 && len(n.founders()) > 1 {
		return fmt.Errorf("%s holds a single server's data, which would be lost: "+
			"start it without --cluster-peers and let the other nodes join it, or use an empty directory", n.Dir)
	}
	// Only a dump shows the keys of stripes that the node does not own yet.
	lastDB := 0
	dump := shards.Dump{Store: n.Store, Now: n.Now, Flush: func(records []byte) ([]byte, error) {
		return records[:0], shards.EachRecord(records, func(r shards.Record) { lastDB = max(lastDB, r.DB) })
	}}
	if err := dump.Stripes(0, shards.Stripes); err != nil || lastDB == 0 {
		return err
	}
	return fmt.Errorf("%s has keys in database %d, and a cluster has only database 0: "+
		"start it without --cluster-addr, and empty that database with FLUSHDB", n.Dir, lastDB)
}

// claimName lets a node that no cluster has heard of take another name, so that a wrong one can be corrected.
func (n *Node) claimName() error {
	if id := n.ownIdentity(); id.Member != n.Addr && n.raft.LastIndex() > 0 {
		return n.wrongNameError(id)
	}
	return n.saveIdentity(func(id *identity) { id.Member = n.Addr })
}

func (n *Node) wrongNameError(id identity) error {
	return fmt.Errorf("%s belongs to the node %s, and this is %s: "+
		"to change its address, remove the old node and join with an empty directory", n.Dir, id.Member, n.Addr)
}

func (n *Node) ownIdentity() identity {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	return n.identity
}

// in returns what the identity should be, in a state that knows of this run. No older state undoes that.
func (id identity) in(s *State) identity {
	id.Format = max(id.Format, s.Protocol)
	if s.ID != 0 {
		id.Cluster, id.IsCatchingUp = s.ID, false
	}
	return id
}

func (n *Node) saveIdentityIn(s *State) error {
	return n.saveIdentity(func(id *identity) { *id = id.in(s) })
}

// saveIdentity changes the identity, if its file can be replaced.
func (n *Node) saveIdentity(change func(*identity)) error {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	id := n.identity
	change(&id)
	n.info.cluster.Store(id.Cluster)
	n.info.inForce.Store(int64(id.Format))
	if id == n.identity {
		return nil
	}
	if err := persist.ReplaceFile(n.path(identityName), func(f *os.File) error { return json.NewEncoder(f).Encode(id) }); err != nil {
		return err
	}
	n.identity = id
	// Each protocol has the format of its number. Only now does an older release refuse the directory.
	n.Store.RaiseFormat(shards.Format(id.Format))
	return nil
}
