package budget

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLoansShareAPool(t *testing.T) {
	pool := New(100)
	a, b := Loan{Pool: pool}, Loan{Pool: pool}
	assert.True(t, a.Cover(OwnBytes+60))
	assert.False(t, b.Cover(OwnBytes+41))
	assert.True(t, a.Cover(OwnBytes+100), "what it has counts once")
	assert.True(t, b.Cover(OwnBytes), "its own share is always there")

	b.Assume(OwnBytes + 30)
	assert.EqualValues(t, 130, pool.Used())
	a.Repay()
	b.Repay()
	b.Repay()
	assert.Zero(t, pool.Used())
}

func TestNoPoolHasNoBound(t *testing.T) {
	var l Loan
	assert.True(t, l.Cover(1<<30))
	assert.Equal(t, 1<<30, l.Size())
}
