package changelog

import (
	"errors"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Why a copy must be begun again.
var (
	ErrOutpaced = errors.New("keys changed faster than the copy was taken")
	ErrCleared  = errors.New("the keys were flushed while they were being copied")
)

// copyCutInterval keeps the store from forgetting deletions, where nothing else cuts it.
const copyCutInterval = 200 * time.Millisecond

// Copy writes records that rebuild the stripes from first up to end as they were at one
// moment, though they go on changing: a dump, mixed with the commits meanwhile to what it
// has passed. None of the records clears anything.
func (l *Log) Copy(first, end int, write func(records []byte, written algorithms.Micros) error) error {
	queue, reached := l.NewQueue(), first
	defer queue.Close()
	catchUp := func() error {
		l.CutUnlessWithin(copyCutInterval)
		batches, hasGap := queue.Take()
		defer ReleaseAll(batches)
		if hasGap {
			return ErrOutpaced
		}
		for _, b := range batches {
			if err := b.writeStripes(first, min(reached+1, end), write); err != nil {
				return err
			}
		}
		return nil
	}
	l.Cut() // or a clear from before would count
	queue.Discard()

	dump := shards.Dump{Store: l.store, Now: l.now, Between: catchUp, Flush: func(records []byte) ([]byte, error) {
		if len(records) == 0 {
			return records, nil
		}
		return records[:0], write(records, l.now())
	}}
	for ; reached < end; reached++ {
		if err := dump.Stripes(reached, reached+1); err != nil {
			return err
		}
		if err := catchUp(); err != nil {
			return err
		}
	}
	l.Cut()
	return catchUp()
}

func (b *Batch) writeStripes(first, end int, write func([]byte, algorithms.Micros) error) error {
	for i := first; i < end; i++ {
		if b.Clears(i) {
			return ErrCleared
		}
	}
	if records := b.Of(first, end); len(records) > 0 {
		return write(records, b.Time)
	}
	return nil
}
