package persist

import (
	"io/fs"
	"syscall"
	_ "unsafe" // for go:linkname
)

// The runtime learns that an ordinary system call is slow only when it next looks, which may be
// 10 ms on. Until then the call keeps its processor. On a single core, no decision would be made
// meanwhile, and no durable call would gather for the next sync. These two say so at once.
// Go keeps them for such use: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

//go:nosplit
//go:norace
func fdatasync(fd uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_FDATASYNC, fd, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// Sync makes the file's contents and size survive a power cut.
func (f osFile) Sync() error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	for errno := syscall.EINTR; errno != 0 && err == nil; {
		if errno != syscall.EINTR {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: errno}
		}
		err = raw.Control(func(fd uintptr) { errno = fdatasync(fd) })
	}
	return err
}
