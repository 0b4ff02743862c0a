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

func TestAPartIsBoundedByItselfAndByTheWhole(t *testing.T) {
	whole := New(3)
	a, b := whole.Part(2), whole.Part(2)
	assert.True(t, a.Take(2))
	assert.False(t, a.Take(1))
	assert.False(t, b.Take(2))
	assert.True(t, b.Take(1))
	a.Return(2)
	assert.True(t, b.Take(1))
	assert.Equal(t, []int64{2, 0, 2}, []int64{whole.Used(), a.Used(), b.Used()})
}
