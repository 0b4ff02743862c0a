//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheExampleAlertsFire(t *testing.T) {
	assert.Contains(t, run(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"), "SUCCESS")
}
