//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJavasClientsAndLimiters(t *testing.T) {
	t.Parallel()
	run(t, "javac", "-Xlint:all,-path,-classfile,-processing", "-Werror", "-d", t.TempDir(), "testdata/Libraries.java")
	for mode, port := range map[string]string{"single": startServer(t), "cluster": startCluster(t).nodes[0].port} {
		assert.Equal(t, "Jedis 24\nLettuce 24\nBucket4j 24\nRedisson 24", run(t, "java", "testdata/Libraries.java", mode, port), mode)
	}
}
