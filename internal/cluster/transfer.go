package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/shards"
)

// transferTimeout is the longest wait for one step of a backup or a restore.
const transferTimeout = 30 * time.Second

// ownerOf returns the owner of a partition, if this node is ready.
func (n *Node) ownerOf(partition int) (*Route, error) {
	if err := n.Readiness(); err != nil {
		return nil, err
	}
	route := &n.Routes()[partition]
	return route, route.Err
}

// CopyPartition writes records that rebuild a partition as it was at one moment, from
// whichever node owns it. After an error, what it has written is of no use.
func (n *Node) CopyPartition(partition int, write func(records []byte, written algorithms.Micros) error) error {
	route, err := n.ownerOf(partition)
	if err != nil {
		return err
	}
	if route.IsLocal {
		return n.copyHere(partition, write)
	}
	link, err := n.Borrow(route.Owner)
	if err != nil {
		return err
	}
	defer link.Release()
	for err = link.send(kindCopy, []byte{byte(partition)}, time.Now().Add(transferTimeout)); err == nil; {
		var part []byte
		part, err = link.Receive()
		if len(part) == 0 {
			break
		}
		r := codec.NewReader(part)
		written := algorithms.Micros(r.Word())
		err = errors.Join(write(r.Rest(), written), link.conn.SetDeadline(time.Now().Add(transferTimeout)))
	}
	return err
}

func (n *Node) answerCopy(w *wire, request []byte) error {
	if len(request) != 1 {
		return codec.ErrMalformed
	}
	var part []byte
	return n.copyHere(int(request[0]), func(records []byte, written algorithms.Micros) error {
		part = append(codec.AppendWord(part[:0], uint64(written)), records...)
		return w.write(kindPart, part)
	})
}

// copyHere fails unless the partition is this node's from start to end.
func (n *Node) copyHere(partition int, write func([]byte, algorithms.Micros) error) error {
	tenure := func() uint64 {
		if s := n.State(); n.hasLease() && s.roleOf(n.self, partition) != shards.Following {
			return s.Partitions[partition].Epoch
		}
		return 0
	}
	began := tenure()
	if began == 0 {
		return shards.ErrNotServed
	}
	err := n.Log.Copy(partition, partition+1, write)
	if err == nil && tenure() != began {
		return shards.ErrNotServed
	}
	return err
}

// Restore has the owners take in records, and returns how many keys they evicted meanwhile.
// After an error, the same records may be given again.
func (n *Node) Restore(records []byte, written algorithms.Micros) (evicted int64, err error) {
	byOwner := map[string][]byte{}
	malformed := shards.EachRecord(records, func(r shards.Record) {
		if err != nil {
			return
		}
		var route *Route
		route, err = n.ownerOf(int(PartitionOf(r.Name)))
		if r.DB != 0 {
			err = codec.ErrMalformed
		}
		if err == nil {
			byOwner[route.Owner] = append(byOwner[route.Owner], r.Encoded...)
		}
	})
	if err := errors.Join(malformed, err); err != nil {
		return 0, err
	}
	for owner, records := range byOwner {
		more, err := n.restoreAt(owner, written, records)
		evicted += more
		if err != nil {
			return evicted, fmt.Errorf("at the node %s: %w", owner, err)
		}
	}
	return evicted, nil
}

func (n *Node) restoreAt(owner string, written algorithms.Micros, records []byte) (evicted int64, err error) {
	if owner == n.Addr {
		return n.restoreHere(written, records)
	}
	reply, err := n.pool.call(n.running, owner, kindRestore, append(codec.AppendWord(nil, uint64(written)), records...), transferTimeout)
	r := codec.NewReader(reply)
	return r.Number(), err
}

// restoreHere waits for the replicas, or a restore would outrun them.
func (n *Node) restoreHere(written algorithms.Micros, records []byte) (evicted int64, err error) {
	before := n.Store.Evictions() + n.Store.HiddenEvictions()
	err = n.Store.Restore(records, written, n.Now())
	n.feeds.flushAll()
	return n.Store.Evictions() + n.Store.HiddenEvictions() - before, err
}

// PersistEverywhere returns once every node that is up has all that it holds on its disk.
func (n *Node) PersistEverywhere() error {
	for name, m := range n.State().Members {
		var err error
		if name == n.Addr {
			err = n.persist()
		} else if m.IsUp {
			_, err = n.pool.call(n.running, name, kindPersist, nil, transferTimeout)
		}
		if err != nil {
			return fmt.Errorf("at the node %s: %w", name, err)
		}
	}
	return nil
}
