package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

const (
	raftLogName, raftSnapshotsName = "raft.db", "snapshots"

	// raftReserve is the room that is kept for raft's log. Leases are renewed through that,
	// so it lets a node go on serving once the disk is full.
	raftReserve     = 32 << 20
	reserveInterval = time.Minute
)

var errRaftEmpty = errors.New("it is empty, though this node has been in a cluster")

// raftStore is raft's log and votes. It notes when the disk fails.
type raftStore struct {
	*raftboltdb.BoltStore
	node *Node
}

// openRaftStore reads all of the file, so that damage shows now, and not later as a crash.
func (n *Node) openRaftStore() (*raftStore, error) {
	bolt, err := raftboltdb.NewBoltStore(n.path(raftLogName))
	if err != nil {
		return nil, err
	}
	s := &raftStore{bolt, n}
	first, firstErr := s.FirstIndex()
	last, lastErr := s.LastIndex()
	err = errors.Join(firstErr, lastErr)
	for i := first; i != 0 && i <= last && err == nil; i++ {
		if unread := s.GetLog(i, new(raft.Log)); !errors.Is(unread, raft.ErrLogNotFound) { // a snapshot may lie between
			err = unread
		}
	}
	if _, termErr := s.GetUint64([]byte("CurrentTerm")); err == nil && termErr != nil && n.identity.Cluster != 0 && !n.identity.IsCatchingUp {
		err = errRaftEmpty
	}
	return s, err
}

func (s *raftStore) note(err error) error {
	if err == nil {
		s.node.raftFault.Store(nil)
		return nil
	}
	s.node.raftFault.Store(&err)
	s.node.Warn("cannot write raft's log to the disk", slog.String("file", s.node.path(raftLogName)), slog.String("error", err.Error()))
	return err
}

func (s *raftStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *raftStore) StoreLogs(entries []*raft.Log) error {
	return s.note(s.BoltStore.StoreLogs(entries))
}

// SetUint64 waits for the disk, since raft panics if it cannot save its term. Once the node
// has stopped it can tell nobody of that term, so it need not be saved.
func (s *raftStore) SetUint64(key []byte, value uint64) error {
	for err := s.BoltStore.SetUint64(key, value); err != nil; err = s.BoltStore.SetUint64(key, value) {
		_ = s.note(err)
		if !s.node.pause(electionTimeout(s.node.Lease)) {
			break
		}
	}
	return nil
}

func (n *Node) keepReserve() {
	for ok := true; ok; ok = n.pause(reserveInterval) {
		if err := reserve(n.path(raftLogName), raftReserve); err != nil {
			n.Logger.Debug("cannot reserve room for raft's log", "error", err.Error())
		}
	}
}

// raftDamageError reports raft's files that cannot be read.
type raftDamageError struct {
	path  string
	cause error
}

func (e *raftDamageError) Error() string {
	return fmt.Sprintf("cannot load %s, or the snapshots beside it: %v. The keys are in other files. "+
		"Run once with --salvage, which sets these aside and gets what they held from the other nodes", e.path, e.cause)
}

// reportDamage is deferred while raft's files are opened. Bolt maps its file into memory, and
// meets damage as a fault or a panic.
func (n *Node) reportDamage(err *error, didPanicOnFault bool) {
	debug.SetPanicOnFault(didPanicOnFault)
	isSystems := fault.Is[syscall.Errno](*err)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is cut short or damaged (%v)", cause)
	}
	switch {
	case *err == nil:
	case isSystems:
		*err = fmt.Errorf("cannot open %s: %w", n.path(raftLogName), *err)
	default:
		*err = &raftDamageError{n.path(raftLogName), *err}
	}
}

func (n *Node) setRaftAside() error {
	if n.raftLog != nil {
		_ = n.raftLog.Close()
	}
	if err := n.saveIdentity(func(id *identity) { id.IsCatchingUp = true }); err != nil {
		return err
	}
	for _, name := range []string{raftSnapshotsName, raftLogName} {
		aside := n.path(fmt.Sprintf("%s.damaged-%d", name, n.identity.Start))
		if err := os.Rename(n.path(name), aside); err == nil {
			n.Logger.Warn("kept a damaged file, which can be deleted", "file", aside)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return persist.SyncDir(n.path(""))
}
