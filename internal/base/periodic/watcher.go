package periodic

// Watcher notices when files change. It compares their contents, and so sees every way of replacing
// them, on every file system. It is not safe for concurrent use.
type Watcher[T any] struct {
	Read  func() (T, error)
	Equal func(a, b T) bool

	// taken is the last reading that was handed out, and previous the one of the last poll.
	taken, previous Reading[T]
}

// Reading is the contents of files, or why there are none.
type Reading[T any] struct {
	Contents T
	Err      error
}

// Take reads the files now. Later changes count from this reading.
func (w *Watcher[T]) Take() Reading[T] {
	w.taken = w.read()
	return w.taken
}

// Poll reports each change once, when two polls in a row have seen the same. Until then a file
// may be half written, or newer than another that goes with it.
func (w *Watcher[T]) Poll() (present Reading[T], hasChanged bool) {
	present = w.read()
	hasChanged = w.areEqual(present, w.previous) && !w.areEqual(present, w.taken)
	w.previous = present
	if hasChanged {
		w.taken = present
	}
	return present, hasChanged
}

func (w *Watcher[T]) read() Reading[T] {
	contents, err := w.Read()
	return Reading[T]{contents, err}
}

func (w *Watcher[T]) areEqual(a, b Reading[T]) bool {
	return (a.Err == nil) == (b.Err == nil) && w.Equal(a.Contents, b.Contents)
}
