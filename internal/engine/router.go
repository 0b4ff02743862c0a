package engine

// Router finds the owner of a key in a cluster.
type Router interface {
	// Route calls do with the node that owns a name, which is nil for this one. While that
	// gives shards.ErrNotServed the key is changing hands, so it waits and calls it again.
	// If do mayRunTwice, it also waits out the owner's failure.
	Route(name []byte, mayRunTwice bool, do func(Owner) error) error
}

// Owner is another node's engine.
type Owner interface {
	Check(c *Caller, req *Request, result *Result) error
	Inspect(c *Caller, s Subject) (Standing, error)
	Reset(c *Caller, s Subject) (bool, error)
	Describe(c *Caller, key []byte) (KeyInfo, error)
	Delete(c *Caller, key []byte) (bool, error)
}

// atOwner runs here if the name is this node's or the caller does not forward, and else there.
func atOwner[T any](e *Engine, c *Caller, name []byte, mayRunTwice bool, here func() (T, error), there func(Owner) (T, error)) (answer T, err error) {
	if !c.Forwards || e.Router == nil {
		return here()
	}
	err = e.Router.Route(name, mayRunTwice, func(owner Owner) (err error) {
		c.Now, c.WasForwarded = e.Now(), owner != nil
		if owner == nil {
			answer, err = here()
		} else {
			answer, err = there(owner)
		}
		return err
	})
	return answer, err
}

// decideAtOwner answers the first request, which is a check.
func (e *Engine) decideAtOwner(c *Caller, requests []Request, results []Result) {
	req, result := &requests[0], &results[0]
	// What is wrong with a check is found here, where its error has a type.
	result.Err, result.HoldUntil = e.prepare(c, req, result), 0
	if result.Err != nil {
		return
	}
	here := func() (*Result, error) {
		e.decideTimed(c, requests[:1], results)
		return result, result.Err
	}
	_, result.Err = atOwner(e, c, req.Subject.Name, req.MayRunTwice(), here, func(o Owner) (*Result, error) { return result, o.Check(c, req, result) })
}
