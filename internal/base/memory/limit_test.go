package memory

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheLeastLimitOfTheCgroupAndItsParentsHolds(t *testing.T) {
	const (
		machine = 1000
		unified = "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		split   = "2 1 0:2 /box /cg/my\\040memory rw - cgroup cgroup rw,memory\n3 1 0:3 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		groups, mounts string
		files          files
		want           int64
	}{
		"no cgroups":      {"", "", nil, machine},
		"no limit":        {"0::/a\n", unified, files{"cg/a/memory.max": "max\n", "cg/a/memory.high": "max\n"}, machine},
		"a large one":     {"0::/a\n", unified, files{"cg/a/memory.max": "5000\n"}, machine},
		"in a container":  {"0::/\n", unified, files{"cg/memory.max": "700\n"}, 700},
		"memory.high":     {"0::/a\n", unified, files{"cg/a/memory.max": "700\n", "cg/a/memory.high": "600\n"}, 600},
		"a parent's":      {"0::/a/b:c/d\n", unified, files{"cg/a/b:c/d/memory.max": "700\n", "cg/a/memory.high": "500\n"}, 500},
		"a sibling's":     {"0::/a/b\n", unified, files{"cg/a/c/memory.max": "700\n"}, machine},
		"version 1":       {"4:memory:/box/a\n1:cpu:/b\n0::/\n", split, files{"cg/my memory/memory.limit_in_bytes": "400\n"}, 400},
		"1, with none":    {"4:memory:/box\n", split, files{"cg/my memory/memory.limit_in_bytes": "9223372036854771712\n"}, machine},
		"another's mount": {"4:memory:/boxer\n", split, files{"cg/my memory/memory.limit_in_bytes": "400\n"}, machine},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "proc/self/mountinfo": {Data: []byte(c.mounts)}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		got, err := available(root, machine)
		assert.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestAFileThatCannotBeReadIsNotTakenForNoLimit(t *testing.T) {
	_, err := available(fstest.MapFS{"proc/self/cgroup": {Mode: fs.ModeDir}}, 1000)
	assert.Error(t, err)
}
