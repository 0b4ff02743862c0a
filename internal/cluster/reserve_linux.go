package cluster

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve sets blocks aside for a file to grow into: so many bytes, or on a small file
// system an eighth of it.
func reserve(path string, room int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	var file unix.Stat_t
	var system unix.Statfs_t
	fd := int(f.Fd())
	err = errors.Join(unix.Fstat(fd, &file), unix.Fstatfs(fd, &system))
	if err == nil {
		room = min(room, int64(system.Blocks)*int64(system.Bsize)/8) //nolint:unconvert // its type differs between processors
		err = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, file.Size+room)
	}
	return errors.Join(err, f.Close())
}
