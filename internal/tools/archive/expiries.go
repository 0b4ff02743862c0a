package archive

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// lastExpiries has the expiry of the last part of each large object in a backup.
//
// An object's life may have been extended while it was copied. Its first parts would then
// look expired to the target, which would drop them, and have nothing to apply the others to.
type lastExpiries map[objectName]algorithms.Micros

type objectName struct {
	db   int
	name string
}

func (last lastExpiries) note(r shards.Record) {
	if r.IsPart {
		last[objectName{r.DB, string(r.Name)}] = r.Expires
	}
}

// applyTo changes records, which have been noted, in place.
func (last lastExpiries) applyTo(records []byte) {
	_ = shards.EachRecord(records, func(r shards.Record) { // they have been verified
		if r.IsPart {
			r.SetExpires(last[objectName{r.DB, string(r.Name)}])
		}
	})
}
