package codec

// Cutter splits a large object's encoding into parts, each of which applies as
// changes to those before it. A nil Cutter leaves it in one.
type Cutter struct {
	// Size is the length of the buffer at which a part should end.
	Size int
	// Cut takes a part, and returns the buffer for the next, or false to give up.
	// The object may change meanwhile.
	Cut func(buf []byte) ([]byte, bool)
}

// IsDue reports whether a buffer of this length should be cut.
func (c *Cutter) IsDue(length int) bool { return c != nil && length >= c.Size }

// CutIfDue is called between two elements.
func (c *Cutter) CutIfDue(buf []byte) ([]byte, bool) {
	if c.IsDue(len(buf)) {
		return c.Cut(buf)
	}
	return buf, true
}
