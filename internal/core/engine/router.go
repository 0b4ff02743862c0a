package engine

import (
	"errors"

	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Router finds the owner of a key in a cluster.
type Router interface {
	// Route calls do with the node that owns a name, which is nil for this one. While that
	// gives shards.ErrNotServed the key is changing hands, so it waits and calls it again.
	// If do mayRunTwice, it also waits out the owner's failure.
	Route(c *Caller, name []byte, mayRunTwice bool, do func(Owner) error) error
}

// Owner is another node's engine.
type Owner interface {
	Check(c *Caller, req *Request, result *Result) error
	DecideFixed(c *Caller, req *Request, result *Result) error
	Ask(c *Caller, q *PeerRequest) (PeerResponse, error)
}

// PeerRequest is anything but a check that one engine asks of another. It has one of its fields, and
// goes between nodes as JSON.
type PeerRequest struct {
	Inspect  *SubjectQuery  `json:",omitempty"`
	Search   *Subject       `json:",omitempty"`
	Reset    *SubjectQuery  `json:",omitempty"`
	Change   *SubjectChange `json:",omitempty"`
	Usage    *UsageQuery    `json:",omitempty"`
	Describe *KeyQuery      `json:",omitempty"`
	Delete   *KeyQuery      `json:",omitempty"`
	Purge    *PurgeQuery    `json:",omitempty"`
	Stranded *StrandedQuery `json:",omitempty"`
	Report   *SubjectReport `json:",omitempty"`
	// Conceal is a stripe.
	Conceal *int `json:",omitempty"`
	// Leave is the channel of a ticket.
	Leave string `json:",omitempty"`
}

// PeerResponse has the field that suits its request.
type PeerResponse struct {
	Status   *account.SubjectStatus `json:"Standing,omitempty"`
	Found    []Finding              `json:",omitempty"`
	Changed  Changed                `json:",omitzero"`
	Page     UsagePage              `json:",omitzero"`
	Key      KeyInfo                `json:",omitzero"`
	Purged   int                    `json:",omitempty"`
	Stranded []account.Stranded     `json:",omitempty"`
}

var errPeerRequest = errors.New("the request is not one that this release knows")

// Answer is for a request from another node.
func (e *Engine) Answer(c *Caller, q *PeerRequest) (a PeerResponse, err error) {
	switch {
	case q.Inspect != nil:
		a.Status, err = e.Inspect(c, *q.Inspect)
	case q.Search != nil:
		a.Found, err = e.Search(c, *q.Search)
	case q.Reset != nil:
		a.Changed, err = e.Reset(c, *q.Reset)
	case q.Change != nil:
		a.Changed, err = e.Change(c, *q.Change)
	case q.Usage != nil:
		a.Page, err = e.usageOfStripe(c, *q.Usage)
	case q.Describe != nil:
		a.Key, err = e.Describe(c, *q.Describe)
	case q.Delete != nil:
		a.Changed.HadAny, err = e.Delete(c, q.Delete.Key)
	case q.Purge != nil:
		a.Purged, err = e.purgeStripe(c, q.Purge)
	case q.Stranded != nil:
		a.Stranded, err = e.sweepOf(c, q.Stranded.Stripe).FindStranded(q.Stranded.Drops)
	case q.Report != nil:
		err = e.TakeReport(c, *q.Report)
	case q.Conceal != nil:
		err = e.concealIfAny(c, *q.Conceal%shards.Stripes)
	case q.Leave != "":
		e.leave(q.Leave)
	default:
		err = errPeerRequest
	}
	return a, err
}

func (e *Engine) forwards(c *Caller) bool { return c.Forwards && e.Router != nil }

// askOwner has a request answered by the node that owns a name, which may be this one.
func (e *Engine) askOwner(c *Caller, name []byte, mayRunTwice bool, q PeerRequest) (a PeerResponse, err error) {
	err = e.Router.Route(c, name, mayRunTwice, func(owner Owner) (err error) {
		if owner != nil {
			a, err = owner.Ask(c, &q)
			return err
		}
		here := *c
		here.Now, here.Forwards = e.Now(), false
		a, err = e.Answer(&here, &q)
		c.pace = here.pace
		return err
	})
	return a, err
}

// askAboutStripe has a request that is safe to ask twice answered by whichever node has a stripe.
func (e *Engine) askAboutStripe(c *Caller, stripe int, q PeerRequest) (PeerResponse, error) {
	if e.Router == nil {
		return e.Answer(c, &q)
	}
	return e.askOwner(c, slot.Tag(stripe*(slot.Count/shards.Stripes)), true, q)
}

// decideAtOwner answers the first request. Only a check, or one fixed window, can go to another node.
func (e *Engine) decideAtOwner(c *Caller, requests []Request, results []Result) {
	req, result := &requests[0], &results[0]
	// What is wrong with a request is found here, where its error has a type.
	result.Err, result.HoldUntil = e.prepare(c, req, result, true), 0
	if result.Err != nil {
		return
	}
	name, decideThere := policy.TagOf(req.Subject.Name), Owner.Check
	if !req.IsCheck {
		name, decideThere = req.Layers[0].Key.Name, Owner.DecideFixed
	}
	result.Err = e.Router.Route(c, name, req.MayRunTwice(), func(owner Owner) error {
		c.Now, c.WasForwarded = e.Now(), owner != nil
		if owner != nil {
			return decideThere(owner, c, req, result)
		}
		e.decideHere(c, requests[:1], results)
		return result.Err
	})
}
