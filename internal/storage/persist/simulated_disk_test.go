package persist

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const sectorSize = 512

// simulatedDisk keeps apart what programs see and what is safe. A power cut keeps any part of
// the rest: any sectors of any writes, and any changes of names, whatever their order.
type simulatedDisk struct {
	// before is called ahead of each change, and may make it fail.
	before func() error
	random *rand.Rand

	mu           sync.Mutex
	names, safe  map[string]*inode
	unsafe       []func(names map[string]*inode)
	isFull       bool
	hasLostPages bool // they are still in the cache, but no fsync will write them
}

type inode struct {
	data, safe []byte
	unsafe     []func(data []byte) []byte
}

func newSimulatedDisk(random *rand.Rand) *simulatedDisk {
	return &simulatedDisk{before: func() error { return nil }, random: random, names: map[string]*inode{}, safe: map[string]*inode{}}
}

// afterPowerCut returns what the disk might hold if the power went now.
func (d *simulatedDisk) afterPowerCut() *simulatedDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	next, names, isKept := newSimulatedDisk(d.random), maps.Clone(d.safe), d.luck()
	for _, change := range d.unsafe {
		if isKept() {
			change(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := names[name].someOf(d.luck())
		next.names[name] = &inode{data: data, safe: bytes.Clone(data)}
	}
	next.safe = maps.Clone(next.names)
	return next
}

// afterKill returns the disk as the next process would find it.
func (d *simulatedDisk) afterKill() *simulatedDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := newSimulatedDisk(d.random)
	for name, n := range d.names {
		next.names[name] = &inode{data: bytes.Clone(n.data), safe: bytes.Clone(n.safe), unsafe: slices.Clone(n.unsafe)}
	}
	next.safe = maps.Clone(next.names)
	return next
}

// luck returns a coin that keeps nothing, half, nearly all, or all.
func (d *simulatedDisk) luck() func() bool {
	share := []float64{0, 0.5, 0.97, 1}[d.random.IntN(4)]
	return func() bool { return d.random.Float64() < share }
}

func (n *inode) someOf(isKept func() bool) []byte {
	data := bytes.Clone(n.safe)
	for _, change := range n.unsafe {
		if isKept() {
			data = change(data)
		}
	}
	return data
}

func resized(data []byte, size int) []byte {
	return append(data[:min(len(data), size)], make([]byte, max(0, size-len(data)))...)
}

func (n *inode) change(do func([]byte) []byte) { n.data, n.unsafe = do(n.data), append(n.unsafe, do) }

// do runs a change under the lock, unless it is made to fail.
func (d *simulatedDisk) do(change func() error) error {
	if err := d.before(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return change()
}

func (d *simulatedDisk) changeNames(do func(map[string]*inode)) {
	do(d.names)
	d.unsafe = append(d.unsafe, do)
}

func (d *simulatedDisk) Lock() (io.Closer, error) { return io.NopCloser(nil), nil }

func (d *simulatedDisk) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.names)), nil
}

type simulatedInfo struct {
	fs.FileInfo
	size int64
}

func (i simulatedInfo) Size() int64 { return i.size }

func (simulatedInfo) ModTime() time.Time { return time.Time{} }

func (d *simulatedDisk) Stat(name string) (fs.FileInfo, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.names[name]; n != nil {
		return simulatedInfo{size: int64(len(n.data))}, nil
	}
	return nil, fs.ErrNotExist
}

func (d *simulatedDisk) Open(name string, flags int) (f File, err error) {
	err = d.do(func() error {
		n := d.names[name]
		if n == nil && flags&os.O_CREATE == 0 {
			return fs.ErrNotExist
		}
		if n == nil {
			n = new(inode)
			d.changeNames(func(names map[string]*inode) { names[name] = n })
		}
		f = simulatedFile{d, n}
		return nil
	})
	return f, err
}

func (d *simulatedDisk) Rename(from, to string) error {
	return d.do(func() error {
		n := d.names[from]
		if n == nil {
			return fs.ErrNotExist
		}
		d.changeNames(func(names map[string]*inode) {
			names[to] = n
			delete(names, from)
		})
		return nil
	})
}

func (d *simulatedDisk) Remove(name string) error {
	return d.do(func() error {
		d.changeNames(func(names map[string]*inode) { delete(names, name) })
		return nil
	})
}

func (d *simulatedDisk) Sync() error {
	return d.do(func() error {
		d.safe, d.unsafe = maps.Clone(d.names), nil
		return nil
	})
}

type simulatedFile struct {
	disk *simulatedDisk
	*inode
}

func (simulatedFile) Close() error { return nil }

func (f simulatedFile) ReadAt(p []byte, at int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return bytes.NewReader(f.data).ReadAt(p, at)
}

func (f simulatedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(func() error {
		for n < len(p) {
			at := int(offset) + n
			part := bytes.Clone(p[n:min(len(p), n+sectorSize-at%sectorSize)])
			if f.disk.isFull && at >= len(f.data) && at%sectorSize == 0 {
				return syscall.ENOSPC
			}
			f.change(func(data []byte) []byte {
				data = resized(data, max(len(data), at+len(part)))
				copy(data[at:], part)
				return data
			})
			n += len(part)
		}
		return nil
	})
	return n, err
}

func (f simulatedFile) Truncate(size int64) error {
	return f.disk.do(func() error {
		f.change(func(data []byte) []byte { return resized(data, int(size)) })
		return nil
	})
}

// Sync forgets what it fails to write, as Linux does, and succeeds the next time.
func (f simulatedFile) Sync() error {
	err := f.disk.before()
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	isKept := func() bool { return true }
	if err != nil {
		isKept, f.disk.hasLostPages = f.disk.luck(), true
	}
	f.safe, f.unsafe = f.someOf(isKept), nil
	return err
}
