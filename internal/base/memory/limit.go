package memory

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	system "github.com/pbnjay/memory"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

// noLimit is below what version 1 of cgroups writes for none.
const noLimit = 1 << 62

// Available returns the least of the machine's memory and its cgroups' limits, or 0 if none is known.
func Available() int64 {
	limit, _ := available(os.DirFS("/"), int64(system.TotalMemory()))
	return limit
}

// FollowAvailable returns a function that gives what was Available within the last second, until the context ends.
func FollowAvailable(ctx context.Context) func() int64 {
	var last atomic.Int64
	last.Store(Available())
	go periodic.Every(ctx, time.Second, func() {
		// To be out of files for a moment must not look like a limit that was lifted.
		if limit, err := available(os.DirFS("/"), int64(system.TotalMemory())); err == nil {
			last.Store(limit)
		}
	})
	return last.Load
}

// available goes by the files that it can read, and returns the errors of the others too.
func available(root fs.FS, machine int64) (int64, error) {
	files := cgroupFiles{root: root}
	limit := int64(noLimit)
	if machine > 0 {
		limit = machine
	}
	for _, dir := range files.directories() {
		for _, name := range [...]string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
			limit = min(limit, parseLimit(files.read(path.Join(dir, name))))
		}
	}
	if limit == noLimit {
		return 0, files.err
	}
	return limit, files.err
}

// parseLimit takes "max", and an empty text, for none.
func parseLimit(text string) int64 {
	limit, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return noLimit
	}
	return max(1, limit)
}

// cgroupFiles reads what Linux says of the process's cgroups. Other systems have no such files.
type cgroupFiles struct {
	root fs.FS
	err  error
}

// read returns nothing for a file that is absent or is not ours to read.
func (f *cgroupFiles) read(name string) string {
	text, err := fs.ReadFile(f.root, strings.TrimPrefix(name, "/"))
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		f.err = errors.Join(f.err, err)
	}
	return string(text)
}

// directories returns that of the process's cgroup for memory, and those of the parents that it can see.
func (f *cgroupFiles) directories() (dirs []string) {
	groups := map[string]string{} // by the type of their file system
	for line := range strings.Lines(f.read("/proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers == "" {
			groups["cgroup2"] = group
		} else if listsMemory(controllers) {
			groups["cgroup"] = group
		}
	}
	for line := range strings.Lines(f.read("/proc/self/mountinfo")) {
		m, ok := parseMount(line)
		group, isMember := groups[m.kind]
		if !ok || !isMember || m.kind == "cgroup" && !listsMemory(m.options) {
			continue
		}
		below, isWithin := strings.CutPrefix(group+"/", strings.TrimSuffix(m.root, "/")+"/")
		if !isWithin {
			continue
		}
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(m.point, dir))
			if dir == "/" {
				break
			}
		}
	}
	return dirs
}

func listsMemory(names string) bool { return slices.Contains(strings.Split(names, ","), "memory") }

// mount is a line of mountinfo. Its root is the cgroup that is seen at its point.
type mount struct{ root, point, kind, options string }

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMount(line string) (m mount, ok bool) {
	before, after, _ := strings.Cut(line, " - ")
	place, source := strings.Fields(before), strings.Fields(after)
	if len(place) < 5 || len(source) < 2 {
		return m, false
	}
	m.root, m.point = mountEscapes.Replace(place[3]), mountEscapes.Replace(place[4])
	m.kind, m.options = source[0], source[len(source)-1]
	return m, true
}
