package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const (
	// subdirectory of the data directory holds the identity, and raft's files.
	subdirectory = "cluster"
	identityName = "node.json"
	// identityFormat is also that of the commands and snapshots in raft's files.
	identityFormat = 1
)

// identity is what a node remembers of itself.
type identity struct {
	Format               int
	Member               string
	Cluster, Disk, Start uint64
	WasClean             bool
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
		if usage := n.Store.Walk(0).Usage(); usage.Stored() > 0 && len(n.founders()) > 1 {
			return id, fmt.Errorf("%s holds a single server's keys, which would be lost: start it without --cluster-peers and let the other nodes join it, or use an empty directory", n.Dir)
		}
		return identity{Format: identityFormat, Member: n.Addr, Disk: rand.Uint64()}, os.MkdirAll(n.path(""), 0o700)
	}
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	switch {
	case err != nil:
		return id, fmt.Errorf("cannot load %s: %w", n.path(identityName), err)
	case id.Format > identityFormat:
		return id, fmt.Errorf("%s is in format %d, which is newer than this release's: run the release that wrote it", n.path(identityName), id.Format)
	case id.Member != n.Addr:
		return id, fmt.Errorf("%s belongs to the node %s, and this is %s: to change its address, remove the old node and join with an empty directory", n.Dir, id.Member, n.Addr)
	}
	return id, nil
}

// saveIdentity changes the identity, and replaces its file.
func (n *Node) saveIdentity(change func(*identity)) error {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	change(&n.identity)
	temporary := n.path(identityName + ".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(n.identity), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, n.path(identityName))
}
