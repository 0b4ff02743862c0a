// Package memory sizes the process: how much it may have, and holding it to that.
package memory

import (
	"context"
	"errors"
	"math"
	"os"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

const leastBound = 1 << 20

var (
	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:b|([kmgt])(b|i|ib)?)?$`)
	errSize    = errors.New("expected bytes, or a number with kb, mb, gb or tb, such as 256mb")
)

// ParseSize reads a size as Redis does: 1k is 1000 bytes, and 1kb 1024. It also
// takes 1Ki and 1KiB.
func ParseSize(text string) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, errSize
	}
	size, err := strconv.ParseFloat(match[1], 64)
	if prefix, base := match[2], 1024.0; prefix != "" {
		if match[3] == "" {
			base = 1000
		}
		size *= math.Pow(base, float64(1+strings.Index("kmgt", prefix)))
	}
	if err != nil || size > 1<<60 {
		return 0, errSize
	}
	return int64(size), nil
}

// ParseBound reads a bound on the memory of keys, which is 0 for none.
func ParseBound(text string) (int64, error) {
	size, err := ParseSize(text)
	if err == nil && size != 0 && size < leastBound {
		return 0, errors.New("expected at least 1mb, or 0 for no bound")
	}
	return size, err
}

// usualBound leaves half of the process's limit for all that is not keys.
func usualBound(limit int64) int64 { return max(limit/2, leastBound) }

// LargestBound returns the most that keys can take of the process's limit, or 0 if that is 0.
func LargestBound(limit int64) int64 {
	const fixedCost = 48 << 20
	if limit == 0 {
		return 0
	}
	return max(usualBound(limit), (limit-fixedCost)/4*3)
}

// NextBound returns the bound on keys that follows the process's limit. If it would have to evict keys that
// still fit, it stays above them, and comes down as they expire.
func NextBound(limit, bound, used int64) int64 {
	return max(usualBound(limit), min(bound, used+used/4, LargestBound(limit)))
}

// Held returns the memory that the Go runtime has from the system.
func Held() int64 {
	return read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes")
}

func read(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// Confine makes the collector keep the process near what its data may need, and within what is available,
// until the context ends. Either is 0 for no bound. Left alone, it would let garbage double the
// heap. It does nothing if GOMEMLIMIT is set.
//
// If connections or scripts really need more, the limit gives way, or the
// collector would run without pause.
func Confine(ctx context.Context, data, available func() int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	for ticker, inForce := time.NewTicker(250*time.Millisecond), int64(0); ; {
		notHeap := Held() - read("/memory/classes/heap/objects:bytes") - read("/memory/classes/heap/free:bytes")
		needed := read("/gc/heap/live:bytes") + notHeap
		limit := runtimeLimit(data(), available(), needed)
		if limit != inForce { // to set it stops the world
			debug.SetMemoryLimit(limit)
			inForce = limit
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func runtimeLimit(data, available, needed int64) int64 {
	// Of the promised 48 MB, the rest is for the program's own code and the collector's overshoot.
	const allowance, unmanaged = 20 << 20, 28 << 20
	limit := int64(math.MaxInt64)
	if data > 0 {
		limit = data + data/4 + allowance
	}
	if available > 0 {
		limit = min(limit, available-max(unmanaged, available/10))
	}
	return max(limit, needed+needed/8)
}
