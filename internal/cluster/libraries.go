package cluster

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/shards"
)

var (
	errLibrariesChanged = errors.New("the libraries were changed through another node meanwhile")
	errLibrariesPending = errors.New("the change is made, but some node has yet to learn of it")
)

// Libraries is the source of Redis's functions.
type Libraries struct {
	// Sources are by the libraries' names.
	Sources map[string][]byte
	// LoadedAt has the index of the edit that last loaded each, even with the same source.
	LoadedAt map[string]uint64
	// Index is that of the last edit, and EditID its ID.
	Index, EditID uint64
}

// libraryEdit is void unless the libraries are still those that it was made for, since only
// a host can tell which of them go together.
type libraryEdit struct {
	// ID makes it safe to send twice.
	ID        uint64
	BaseIndex uint64
	Put       map[string][]byte `json:",omitempty"`
	Delete    []string          `json:",omitempty"`
}

func (e *libraryEdit) isEmpty() bool { return len(e.Put)+len(e.Delete) == 0 }

func (l *Libraries) editTo(wanted map[string][]byte, reloaded []string) *libraryEdit {
	e := &libraryEdit{ID: rand.Uint64() | 1, BaseIndex: l.Index, Put: maps.Clone(wanted)}
	for name, source := range l.Sources {
		if next, ok := wanted[name]; !ok {
			e.Delete = append(e.Delete, name)
		} else if bytes.Equal(next, source) && !slices.Contains(reloaded, name) {
			delete(e.Put, name)
		}
	}
	return e
}

func (s *State) editLibraries(e *libraryEdit) error {
	switch {
	case e.ID == s.Libraries.EditID:
		return nil
	case e.BaseIndex != s.Libraries.Index:
		return errLibrariesChanged
	case e.isEmpty():
		return nil
	}
	sources := map[string][]byte{}
	maps.Copy(sources, s.Libraries.Sources)
	maps.Copy(sources, e.Put)
	for _, name := range e.Delete {
		delete(sources, name)
	}
	loadedAt := map[string]uint64{}
	for name := range sources {
		loadedAt[name] = s.Libraries.LoadedAt[name]
	}
	for name := range e.Put {
		loadedAt[name] = s.Index
	}
	s.Libraries = Libraries{Sources: sources, LoadedAt: loadedAt, Index: s.Index, EditID: e.ID}
	return nil
}

// loadedSince names those that an edit after the index has loaded.
func (l *Libraries) loadedSince(index uint64) (names []string) {
	for name, at := range l.LoadedAt {
		if at > index {
			names = append(names, name)
		}
	}
	return names
}

// ShareLibraries puts in force what edit makes of the host's libraries. When it
// returns nil, no node that has a lease has the earlier ones.
func (n *Node) ShareLibraries(edit func() (sources map[string][]byte, reloaded []string, err error)) error {
	n.editingLibraries.Lock()
	defer n.editingLibraries.Unlock()
	if err := n.awaitReadiness(); err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * n.Lease); ; n.Park() {
		base := n.State() // first, so that the host's libraries are no older
		wanted, reloaded, err := edit()
		if err != nil {
			return err
		}
		e := base.Libraries.editTo(wanted, reloaded)
		switch {
		case base.IsUpgraded():
		case e.isEmpty():
			return nil
		default:
			return shards.ErrNotUpgraded
		}
		_, err = n.proposeWithRetry(command{EditLibraries: e})
		if err == nil {
			return n.awaitLeaseholders(n.State().Libraries.Index)
		}
		if !errors.Is(err, errLibrariesChanged) || time.Now().After(deadline) {
			return err
		}
	}
}

// awaitLeaseholders returns once each member has applied a command or lost its lease.
// It gets another only by applying a later command.
func (n *Node) awaitLeaseholders(index uint64) error {
	answered := n.callOthers(kindAwait, codec.AppendNumber(nil, index))
	isEverywhere := func(s *State) bool {
		return !slices.ContainsFunc(s.Names(), func(name string) bool {
			_, hasAnswered := answered[name]
			m := s.Members[name]
			return name != n.Addr && !hasAnswered && m.IsUp && m.Applied < index
		})
	}
	if !n.await(3*n.Lease, isEverywhere) {
		return errLibrariesPending
	}
	return nil
}

// offerLibraries hands those of a single server on to the cluster that it has become.
func (n *Node) offerLibraries() {
	for n.State().Libraries.Index == 0 && len(n.Host.Libraries()) > 0 && n.pause(pollInterval) {
		_ = n.ShareLibraries(func() (map[string][]byte, []string, error) { return n.Host.Libraries(), nil, nil })
	}
}
