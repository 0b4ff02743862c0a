package command

import (
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// watchSite is where a session's watches are kept.
type watchSite struct {
	state watchState
	slot  int
	owner string
	link  *cluster.Link // nil if they are kept here
}

type watchState uint8

const (
	notWatching watchState = iota
	watching
	watchesLost // so EXEC must fail
)

func (site *watchSite) isSet() bool { return site.state != notWatching }

// isLostFor reports whether there are watches that this owner could not honour.
func (site *watchSite) isLostFor(owner string) bool {
	return site.state == watchesLost || site.state == watching && site.owner != owner
}

// watchAt keeps a link for as long as its session at the other node has watches.
func (r *router) watchAt(route *cluster.Route, j *job) error {
	site := &r.watch
	switch {
	case site.isSet() && site.slot != j.slot:
		return engine.ErrCrossSlot
	case site.isSet() && site.owner != route.Owner:
		site.state = watchesLost
		r.session.out.OK()
		return nil
	}
	err := r.sendWatch(route, j)
	switch {
	case err == nil:
		site.state, site.slot, site.owner = max(site.state, watching), j.slot, route.Owner
	case site.isSet():
		site.state = watchesLost
	default:
		site.clear()
	}
	return err
}

func (r *router) sendWatch(route *cluster.Route, j *job) (err error) {
	if route.IsLocal {
		return r.runJobLocally(j)
	}
	if r.watch.link == nil {
		r.watch.link, err = r.Borrow(route.Owner)
	}
	if err != nil {
		return err
	}
	return r.forwardJob(route.Owner, j, r.watch.link)
}

// clear leaves the other node to drop the watches at the link's next use.
func (site *watchSite) clear() {
	if site.link != nil {
		site.link.Release()
	}
	*site = watchSite{}
}
