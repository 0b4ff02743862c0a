package codec

import "slices"

// Changed lists the elements of a collection that have changed, so that only
// they need be saved. The zero value keeps no list, and costs nothing.
type Changed struct{ list *[]string }

// Restart begins an empty list.
func (c *Changed) Restart() { c.list = new([]string) }

// Note adds an element. It gives up once the list is as long as the collection,
// when saving the whole is as cheap.
func (c *Changed) Note(name string, collectionSize int) {
	switch {
	case c.list == nil:
	case len(*c.list) >= collectionSize:
		c.list = nil
	default:
		*c.list = append(*c.list, name)
	}
}

// Names returns each changed element once, or false if there is no list.
func (c *Changed) Names() ([]string, bool) {
	if c.list == nil {
		return nil, false
	}
	slices.Sort(*c.list)
	*c.list = slices.Compact(*c.list)
	return *c.list, true
}
