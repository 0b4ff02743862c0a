package persist

import (
	"golang.org/x/sys/unix"
)

// dropFromCache frees the pages of a file that are on the disk. They are not read again,
// and to free them all at once, when the file is deleted, would take a core for milliseconds.
func dropFromCache(file File) {
	if f, ok := file.(osFile); ok {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
	}
}
