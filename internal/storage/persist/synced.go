package persist

import (
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/frames"
)

// syncedSizes is how much of each log, by generation, has been fsynced at the least. A
// power cut may tear or reorder what lies beyond that, but what is wrong before it is damage.
//
// It has a small file, which is written in place. An earlier version is still true, so that
// needs no fsync of its own.
type syncedSizes map[uint64]int64

// maxSyncedSizes keeps the file within one sector, which a disk writes whole or not at all.
const maxSyncedSizes = 16

// readSyncedSizes returns nil unless there is a sound file. A directory of format 1 has none.
func (s *Storage) readSyncedSizes() (sizes syncedSizes, lineage uint64) {
	_ = s.readFile(syncedName, func(r *frames.Reader, h frames.Header, headerErr error) error {
		f, err := r.Next()
		if err := errors.Join(headerErr, err); err != nil {
			return err
		}
		sizes, lineage = syncedSizes{}, h.Lineage
		for body := codec.NewReader(f.Body); body.More(); {
			generation := uint64(body.Number())
			sizes[generation] = body.Number()
		}
		return nil
	})
	return sizes, lineage
}

// writeSyncedSizes needs the syncing lock.
func (s *Storage) writeSyncedSizes(isLasting bool) error {
	var body []byte
	generations := slices.Sorted(maps.Keys(s.synced))
	for _, generation := range generations[max(0, len(generations)-maxSyncedSizes):] {
		body = codec.AppendNumber(codec.AppendNumber(body, generation), s.synced[generation])
	}
	file, err := s.Disk.Open(syncedName, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(frames.Encode(s.header(0), frames.Frame{Kind: frames.Sizes, Body: body}), 0)
	if err == nil && isLasting {
		err = file.Sync()
	}
	s.hasNewSizes = err != nil
	return errors.Join(err, file.Close())
}

func (s *Storage) forgetSizesBefore(first uint64) {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	maps.DeleteFunc(s.synced, func(generation uint64, _ int64) bool { return generation < first })
	s.synced[first], s.hasNewSizes = s.syncedSize, true
}
