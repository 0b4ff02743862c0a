package server

import (
	"github.com/rlserver/rlserver/internal/cluster"
)

// watchSite is where a connection's watches are kept.
type watchSite struct {
	isSet bool
	slot  int
	owner string
	link  *cluster.Link // nil if they are kept here
	// isSpoilt says that they were lost, so EXEC must fail.
	isSpoilt bool
}

// watchAt keeps a link for as long as its session at the other node has watches.
func (c *conn) watchAt(route *cluster.Route, j *job) (err error) {
	site := &c.router.watch
	switch {
	case site.isSet && site.slot != j.slot:
		return errCrossSlot
	case site.isSet && site.owner != route.Owner:
		site.isSpoilt = true
		return c.okUnless(nil)
	case route.IsLocal:
		err = c.runHere(j)
	default:
		if site.link == nil {
			if site.link, err = c.server.cluster.Borrow(route.Owner); err != nil {
				return unreachable(route.Owner, err)
			}
		}
		err = c.forward(route.Owner, j, site.link)
	}
	if err == nil {
		site.isSet, site.slot, site.owner = true, j.slot, route.Owner
	} else if site.isSpoilt = true; !site.isSet {
		site.clear()
	}
	return err
}

// clear leaves the other node to drop the watches at the link's next use.
func (site *watchSite) clear() {
	if site.link != nil {
		site.link.Release()
	}
	*site = watchSite{}
}
