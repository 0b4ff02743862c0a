package shards

import (
	"iter"

	"github.com/rlserver/rlserver/algorithms"
)

// table is one database's keys in one stripe, by extendible hashing: the top
// bits of a hash index a directory, several slots of which may share a segment.
// The zero table is empty.
type table struct {
	directory []*segment // 1<<depth slots, or none
	depth     uint8
}

func (t *table) slotOf(position uint32) int { return int(uint64(position) >> (32 - t.depth)) }

// segmentAt returns nil if the table is empty.
func (t *table) segmentAt(position uint32) *segment {
	if len(t.directory) == 0 {
		return nil
	}
	return t.directory[t.slotOf(position)]
}

// insert adds a vacant record for a key that has none. Other records may move.
func (t *table) insert(store *Store, key *Key, value []byte, needed shape, now algorithms.Micros) (*segment, ref) {
	if len(t.directory) == 0 {
		t.directory = []*segment{newSegment(store, key.home(), 0, 0)}
		t.directory[0].publish(new(t.directory))
	}
	s := t.segmentAt(position(key.hash))
	for !s.hasRoom(len(key.Name)+len(value), needed) {
		t.makeRoom(s, now)
		s = t.segmentAt(position(key.hash))
	}
	return s, s.insert(key.Name, value, key.hash, needed)
}

// makeRoom rebuilds a full segment, as two unless much of it is dead.
func (t *table) makeRoom(s *segment, now algorithms.Micros) {
	if s.nextSweep <= now {
		s.expire(now)
	}
	if !s.isWasteful() {
		if s.depth == t.depth {
			t.resizeDirectory(t.depth + 1)
		}
		s.depth++
		t.link(newSegment(s.store, s.home, s.prefix+uint32(s.width()), s.depth))
		s.store.used.Add(segmentSize)
	}
	t.refill(s.drain(), now)
}

// sweep frees a segment's expired keys, and the space that they leave.
func (t *table) sweep(s *segment, now algorithms.Micros) {
	s.expire(now)
	if s.isWasteful() || s.hasSlack() && s.store.IsFull() {
		t.refill(s.drain(), now)
	}
	for t.mergeWithSibling(s, now) {
	}
	if s.depth == 0 && s.records == 0 {
		t.clear()
	}
}

// mergeWithSibling undoes the segment's last split, if both halves are small
// enough that they will not soon split again.
func (t *table) mergeWithSibling(s *segment, now algorithms.Micros) bool {
	if s.depth == 0 {
		return false
	}
	sibling := t.segmentAt(s.prefix ^ uint32(s.width()))
	if sibling.depth != s.depth || s.pageCount+sibling.pageCount > maxPages/2 || s.records+sibling.records > maxRecords/2 {
		return false
	}
	s.prefix &= sibling.prefix
	s.depth--
	t.link(s)
	t.refill(sibling.drain(), now)
	sibling.retire()
	s.store.used.Add(-segmentSize)

	var deepest uint8
	for s := range t.segments() {
		deepest = max(deepest, s.depth)
	}
	if deepest < t.depth {
		t.resizeDirectory(deepest)
	}
	return true
}

// refill moves an arena's unexpired records to the segments where they belong.
// It does not look into their objects, which may be claimed and changing.
func (t *table) refill(old arena, now algorithms.Micros) {
	for from, r := range old.all() {
		name, isChanged := old.key(from), old.isChanged(from)
		if r.expires() <= now {
			if r.kind() != 0 {
				t.directory[0].noteExpired()
			}
			if isChanged {
				t.directory[0].noteDropped(name)
			}
			continue
		}
		hash := hashKey(t.directory[0].nameIn(name))
		s := t.segmentAt(position(hash))
		at := s.insert(name, nil, hash, r.shape())
		copy(s.record(at), r[:r.shape().granules(len(name))*granule])
		if r.hasObject() {
			s.setObject(at, old.objects.get(from))
		}
		s.count(r, 1)
		s.restake(stake{}, s.stakeOf(at, r))
		if isChanged {
			s.markChanged(at)
		}
		s.sweepBy(r.expires())
	}
	old.recycle()
}

// clear lets go of every segment.
func (t *table) clear() {
	for s := range t.segments() {
		s.release()
		if s != t.directory[0] {
			s.store.used.Add(-segmentSize)
		}
		s.publish(nil)
		s.retire()
	}
	*t = table{}
}

// link points the directory slots that the segment covers at it.
func (t *table) link(s *segment) {
	slots := t.directory[t.slotOf(s.prefix):][:1<<(t.depth-s.depth)]
	for i := range slots {
		slots[i] = s
	}
}

func (t *table) resizeDirectory(depth uint8) {
	resized := table{directory: make([]*segment, 1<<depth), depth: depth}
	for s := range t.segments() {
		resized.link(s)
	}
	*t = resized
	t.directory[0].publish(new(t.directory))
}

// publish tells Prefetch of the directory of the segment's table.
func (s *segment) publish(directory *[]*segment) {
	s.store.directories[s.db][s.stripe].Store(directory)
}

// segments yields each segment once.
func (t *table) segments() iter.Seq[*segment] {
	return func(yield func(*segment) bool) {
		for i := 0; i < len(t.directory) && yield(t.directory[i]); {
			i += 1 << (t.depth - t.directory[i].depth)
		}
	}
}
