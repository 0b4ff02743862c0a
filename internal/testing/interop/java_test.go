//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJavasClientsAndLimiters(t *testing.T) {
	t.Parallel()
	run(t, "javac", "-Xlint:all,-path,-classfile,-processing", "-Werror", "-d", t.TempDir(), "testdata/Libraries.java")
	for mode, port := range map[string]string{"single": startLackingNothing(t), "cluster": startCluster(t).nodes[0].port} {
		const want = "Jedis 24\nLettuce 24\nJedisFunction 24\nLettuceFunction 24\nBucket4j 24\nRedisson 24"
		assert.Equal(t, want, run(t, "java", "testdata/Libraries.java", mode, port), mode)
	}
}
