package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/slot"
	"github.com/rlserver/rlserver/shards"
)

const (
	errCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot: give them the same {tag}, as in {user:1}:burst and {user:1}:hour"
	errTryAgain  resp.Error = "TRYAGAIN the key's partition is changing hands, and the command has not run"
)

// noSlot is the slot of a command without keys.
const noSlot = -1

// router sends a client's commands to their keys' owners. Only a cluster has one.
type router struct {
	// redirects says to answer MOVED instead.
	redirects bool

	// The calls of the group before planned are local, or are in a batch.
	planned int
	via     [groupSize]*batch // nil for local
	batches []*batch
	inUse   int
	// isPlanned and current are for the call that is running.
	isPlanned bool
	current   *batch

	watch watchSite
	// impatientUntil keeps a pipeline from waiting out the same hold-up once for each call.
	impatientUntil time.Time
}

// job is what runs at one node: a call, or the calls of an EXEC.
type job struct {
	calls  []call
	isExec bool
	slot   int
}

// joinSlot adds a key to what is known of a command's slot.
func joinSlot(known int, key []byte) (int, error) {
	if s := slot.Of(key); known == noSlot || s == known {
		return s, nil
	}
	return known, errCrossSlot
}

func slotOf(next *call, known int) (_ int, err error) {
	add := func(key []byte) {
		if err == nil {
			known, err = joinSlot(known, key)
		}
	}
	if next.cmd.is(flagDecides) && next.cmd.keys.find != nil {
		limiter.GuessKeys(next.args, add) // which is right for all but a call that will fail
	} else {
		keys, _ := next.cmd.keysIn(next.args)
		for _, key := range keys {
			add(key)
		}
	}
	return known, err
}

// route runs a call that has keys, wherever they are.
func (c *conn) route(next *call) (err error) {
	if r := c.router; r.isPlanned {
		if r.current == nil {
			err = c.executeHere(next)
		} else {
			err = c.takeReply(r.current)
		}
		if err == nil || !errors.Is(err, shards.ErrNotServed) {
			return err
		}
	}
	j := job{calls: []call{*next}}
	if j.slot, err = slotOf(next, noSlot); err != nil {
		return err
	}
	return c.settle(j)
}

// routeTransaction runs the calls of an EXEC.
func (c *conn) routeTransaction(calls []call) (err error) {
	j := job{calls: calls, isExec: true, slot: noSlot}
	if c.router.watch.isSet {
		j.slot = c.router.watch.slot
	}
	for i := 0; i < len(calls) && err == nil; i++ {
		j.slot, err = slotOf(&calls[i], j.slot)
	}
	if err != nil {
		return err
	}
	return c.settle(j)
}

// settle tries a job until a node takes it. It waits out a handover rather than
// answer TRYAGAIN, on which clients spend all their retries within moments.
func (c *conn) settle(j job) error {
	node, start, began := c.server.cluster, c.out.Len(), time.Now()
	for tries := 0; ; tries++ {
		c.now = c.server.now()
		err := c.try(&j)
		switch {
		case errors.Is(err, cluster.ErrMoving), errors.Is(err, shards.ErrNotServed):
		case errors.Is(err, cluster.ErrNoQuorum), errors.Is(err, cluster.ErrUnformed):
			if !node.MaySoonBeReady() {
				return clusterDown(err)
			}
		default:
			return err
		}
		if c.out.Truncate(start); time.Since(began) > 2*node.Lease || began.Before(c.router.impatientUntil) && tries > 0 {
			if c.router.impatientUntil.Before(began) {
				c.router.impatientUntil = time.Now().Add(node.Lease / 2)
			}
			return errTryAgain
		} else if err := c.server.interrupted(); err != nil {
			return err
		}
		node.Park()
	}
}

func clusterDown(cause error) error {
	return resp.Error("CLUSTERDOWN The cluster is down: " + cause.Error())
}

func (c *conn) try(j *job) error {
	node, r := c.server.cluster, c.router
	route := &cluster.Route{IsLocal: true}
	if j.slot != noSlot {
		route = &node.Routes()[j.slot/cluster.SlotsPerPartition]
		if err := node.Readiness(); err != nil {
			return err
		}
	}
	isWatch := !j.isExec && j.calls[0].cmd.is(flagUnqueued)
	switch {
	case errors.Is(route.Err, cluster.ErrMoving):
		return route.Err
	case route.Err != nil:
		return clusterDown(route.Err)
	case !route.IsLocal && r.redirects:
		return resp.Error(fmt.Sprintf("MOVED %d %s", j.slot, route.ClientAddr))
	case isWatch:
		return c.watchAt(route, j)
	case j.isExec && r.watch.isSet && (r.watch.isSpoilt || r.watch.owner != route.Owner):
		c.out.NullArray()
		return nil
	case !route.IsLocal && j.isExec:
		return c.forward(route.Owner, j, r.watch.link)
	case !route.IsLocal:
		return c.forward(route.Owner, j, nil)
	}
	return c.runHere(j)
}

// runHere learns the slot of a script that declared no keys, from the first that it used.
func (c *conn) runHere(j *job) (err error) {
	c.slotHint = j.slot
	defer func() { c.slotHint = noSlot }()
	if j.isExec {
		err = c.transact(j.calls, true)
	} else {
		err = c.executeHere(&j.calls[0])
	}
	if j.slot == noSlot {
		j.slot = c.transactionSlot
	}
	return err
}
