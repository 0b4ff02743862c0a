package script

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

const errLibrariesFull resp.Error = "ERR the libraries would pass 256 in number, 4 MiB of source or 64 MiB compiled: " +
	"use FUNCTION DELETE"

// Libraries is a set of libraries in which no two functions have the same name. It never changes.
type Libraries struct {
	byName map[string]*Library
	// functions are by their names in lower case.
	functions map[string]*Script
	size      int
	// mark counts the sets that have been in force up to this one.
	mark uint64
	// justDeleted names those that only the set before had.
	justDeleted []string
}

// Find returns nil if there is no such library.
func (l *Libraries) Find(name string) *Library { return l.byName[name] }

// WasJustDeleted reports whether the last edit deleted such a library.
func (l *Libraries) WasJustDeleted(name string) bool { return slices.Contains(l.justDeleted, name) }

// Function returns nil if no function has this name, in either case.
func (l *Libraries) Function(name []byte) *Script {
	var scratch [64]byte
	lower := scratch[:0]
	for _, b := range name {
		lower = append(lower, usertext.Lower(b))
	}
	return l.functions[string(lower)]
}

// Count returns how many libraries and functions there are.
func (l *Libraries) Count() (libraries, functions int) { return len(l.byName), len(l.functions) }

// All returns the libraries in the order of their names.
func (l *Libraries) All() []*Library {
	return slices.SortedFunc(maps.Values(l.byName), func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
}

// Sources returns each library's, by its name.
func (l *Libraries) Sources() map[string][]byte {
	sources := map[string][]byte{}
	for name, library := range l.byName {
		sources[name] = library.Source
	}
	return sources
}

// With returns the set with more libraries, which replace any of the same name.
func (l *Libraries) With(added ...*Library) (*Libraries, error) {
	kept := slices.DeleteFunc(l.All(), func(old *Library) bool {
		return slices.ContainsFunc(added, func(library *Library) bool { return library.Name == old.Name })
	})
	return NewLibraries(append(kept, added...)...)
}

// Without returns the set less one library.
func (l *Libraries) Without(name string) (*Libraries, error) {
	return NewLibraries(slices.DeleteFunc(l.All(), func(library *Library) bool { return library.Name == name })...)
}

// LibraryExistsError refuses a second library of some name.
func LibraryExistsError(name string) error {
	return resp.Error("ERR Library '" + name + "' already exists")
}

// NewLibraries fails if two libraries or two functions have the same name, or if they pass the bounds.
func NewLibraries(all ...*Library) (*Libraries, error) {
	l, sourceSize := &Libraries{byName: map[string]*Library{}, functions: map[string]*Script{}}, 0
	for _, library := range all {
		if l.byName[library.Name] != nil {
			return nil, LibraryExistsError(library.Name)
		}
		for _, f := range library.Functions {
			name := strings.ToLower(f.Name)
			if l.functions[name] != nil {
				return nil, resp.Error("ERR Function " + f.Name + " already exists")
			}
			l.functions[name] = f
		}
		l.byName[library.Name] = library
		l.size, sourceSize = l.size+library.size, sourceSize+len(library.Source)
	}
	if len(all) > maxLibraries || sourceSize > maxLibrarySources || l.size > maxCacheSize {
		return nil, errLibrariesFull
	}
	return l, nil
}

// LibraryEdit makes a new set from the one in force. It may be called more than once.
type LibraryEdit func(*Libraries) (*Libraries, error)

// registry has the libraries that are in force.
type registry struct {
	// ShareLibraries, in a cluster, has every node call AdoptLibraries with what edit gives.
	// It calls that again if the set has changed meanwhile. It must be set before the engine is used.
	ShareLibraries func(edit func() (sources map[string][]byte, reloaded []string, err error)) error

	inForce   atomic.Pointer[Libraries]
	replacing sync.Mutex
}

// Libraries returns the set in force.
func (e *Engine) Libraries() *Libraries { return e.inForce.Load() }

// EditLibraries changes the set in force, all at once or not at all.
func (e *Engine) EditLibraries(edit LibraryEdit) error {
	if e.ShareLibraries == nil {
		return e.replaceLibraries(edit)
	}
	return e.ShareLibraries(func() (sources map[string][]byte, reloaded []string, err error) {
		last := e.Libraries()
		next, err := edit(last)
		if err != nil {
			return nil, nil, err
		}
		for name, library := range next.byName {
			if library != last.Find(name) {
				reloaded = append(reloaded, name)
			}
		}
		return next.Sources(), reloaded, nil
	})
}

func (e *Engine) replaceLibraries(edit LibraryEdit) error {
	e.replacing.Lock()
	defer e.replacing.Unlock()
	last := e.Libraries()
	next, err := edit(last)
	if err == nil && len(last.byName)+len(next.byName) > 0 {
		next.mark = last.mark + 1
		next.justDeleted = slices.DeleteFunc(slices.Collect(maps.Keys(last.byName)), func(name string) bool {
			return next.Find(name) != nil
		})
		e.inForce.Store(next)
	}
	return err
}

// CompileLibraries compiles a set's sources, and gives up as soon as they pass the bounds.
func (e *Engine) CompileLibraries(sources [][]byte) (*Libraries, error) {
	return e.compileUnknown(sources, nil)
}

// compileUnknown takes a known library, with its variables, in place of its source.
func (e *Engine) compileUnknown(sources [][]byte, known []*Library) (*Libraries, error) {
	size := 0
	var all []*Library
	for _, source := range sources {
		if len(all) == maxLibraries || size > maxCacheSize {
			return nil, errLibrariesFull
		}
		if i := slices.IndexFunc(known, func(l *Library) bool { return bytes.Equal(l.Source, source) }); i >= 0 {
			all = append(all, known[i])
			continue
		}
		library, err := e.compileLibrary(source)
		if err != nil {
			return nil, err
		}
		all, size = append(all, library), size+library.size
	}
	return NewLibraries(all...)
}

// SetLibraries puts a set that was saved in force, on this server alone.
func (e *Engine) SetLibraries(sources [][]byte) error { return e.AdoptLibraries(sources, nil) }

// AdoptLibraries puts a set in force, on this server alone. A library whose source is the
// same keeps its variables, unless it is among the reloaded.
func (e *Engine) AdoptLibraries(sources [][]byte, reloaded []string) error {
	return e.replaceLibraries(func(last *Libraries) (*Libraries, error) {
		known := slices.DeleteFunc(last.All(), func(l *Library) bool { return slices.Contains(reloaded, l.Name) })
		return e.compileUnknown(sources, known)
	})
}

// LibrarySources returns those of the set in force, and a mark that is another for each set.
// The mark is 0 if there has never been a library.
func (e *Engine) LibrarySources() (sources [][]byte, mark uint64) {
	l := e.Libraries()
	for _, library := range l.All() {
		sources = append(sources, library.Source)
	}
	return sources, l.mark
}

// Bytes returns about how much memory the scripts and the libraries take.
func (e *Engine) Bytes() int64 { return e.cache.Bytes() + int64(e.Libraries().size) }
