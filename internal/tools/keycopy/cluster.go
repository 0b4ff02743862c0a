package keycopy

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/slot"
)

// Keys are routed here and not by go-redis's cluster client, which sends a pipeline again after a
// dropped connection, has no database but 0, and gives all nodes one name for TLS.

var errSlotsMoved = errors.New("the cluster has moved keys between its nodes: wait until it has settled")

func (n *node) slotRanges(ctx context.Context) ([]redis.ClusterSlot, error) {
	ranges, err := n.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis before 7 has no CLUSTER SHARDS
	return slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool {
		return len(r.Nodes) == 0 || r.Start < 0 || r.End >= slot.Count
	}), err
}

// dialOwners must reach each node that owns slots. Any other may be down.
func (e *Endpoint) dialOwners(ctx context.Context, first *redis.Options, ranges []redis.ClusterSlot) error {
	e.owners = make([]*node, slot.Count)
	for _, r := range ranges {
		i := slices.IndexFunc(e.primaries, func(n *node) bool { return n.id == r.Nodes[0].ID })
		if i < 0 {
			owner, err := dialOwner(ctx, *first, r.Nodes[0])
			if err != nil {
				return fmt.Errorf("not all of the cluster's slots are served: %s: %w", r.Nodes[0].Addr, err)
			}
			i, e.primaries = len(e.primaries), append(e.primaries, owner)
		}
		for s := r.Start; s <= r.End; s++ {
			e.owners[s] = e.primaries[i]
		}
	}
	if s := slices.Index(e.owners, nil); s >= 0 {
		return fmt.Errorf("not all of the cluster's slots are served: %d has no owner", s)
	}
	return nil
}

// dialOwner takes the options with which the cluster was first reached.
func dialOwner(ctx context.Context, o redis.Options, announced redis.ClusterNode) (n *node, err error) {
	host, port, err := net.SplitHostPort(announced.Addr)
	if err != nil {
		return nil, err
	}
	firstHost, _, _ := net.SplitHostPort(o.Addr)
	isFirstLocal := firstHost == "localhost" || net.ParseIP(firstHost).IsLoopback()
	if host == "" || net.ParseIP(host).IsLoopback() && !isFirstLocal {
		host = firstHost // the node does not know how it is reached
	}
	o.Addr = net.JoinHostPort(host, port)
	for _, name := range certificateNames(host, announced.NetworkingMetadata["hostname"], firstHost) {
		if o.TLSConfig != nil {
			o.TLSConfig = o.TLSConfig.Clone()
			o.TLSConfig.ServerName = name
		}
		n, err = dialNode(ctx, &o)
		if !fault.Is[x509.HostnameError](err) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	n.id, err = n.ClusterMyID(ctx).Result()
	if err == nil && n.id != announced.ID {
		err = errors.New("another node answers there")
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// certificateNames returns those for which a node's certificate may be. Services that announce bare
// addresses give every node a certificate for the name by which the cluster is reached.
func certificateNames(host, announcedName, firstHost string) []string {
	switch {
	case net.ParseIP(host) == nil:
		return []string{host}
	case announcedName != "":
		return []string{announcedName, host, firstHost}
	}
	return []string{host, firstHost}
}

// checkOwners fails if a slot has changed hands, as the scans may then have missed its keys.
func (e *Endpoint) checkOwners(ctx context.Context) error {
	if e.owners == nil {
		return nil
	}
	asked := e.primaries[0]
	ranges, err := asked.slotRanges(ctx)
	if err != nil {
		return asked.wrap(err)
	}
	for _, r := range ranges {
		if slices.ContainsFunc(e.owners[r.Start:r.End+1], func(n *node) bool { return n.id != r.Nodes[0].ID }) {
			return asked.wrap(errSlotsMoved)
		}
	}
	return nil
}
