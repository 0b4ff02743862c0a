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

	"github.com/KimMachineGun/automemlimit/memlimit"
)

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
	if err == nil && size != 0 && size < 1<<20 {
		return 0, errors.New("expected at least 1mb, or 0 for no bound")
	}
	return size, err
}

// Available returns the cgroup's limit or the machine's memory, whichever is
// less, or 0 if neither is known.
func Available() int64 {
	machine, _ := memlimit.FromSystem()
	if group, err := memlimit.FromCgroup(); err == nil && (machine == 0 || group < machine) {
		return int64(group)
	}
	return int64(machine)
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

// Confine makes the collector keep the process near what its data may need, unless
// that is 0, until the context ends. Left alone, it would let garbage double the heap. It
// does nothing if GOMEMLIMIT is set.
//
// If connections or scripts really need more, the limit gives way, or the
// collector would run without pause.
func Confine(ctx context.Context, bound func() int64) {
	// Of the promised 48 MB, the rest is for the program's own code and the
	// collector's overshoot.
	const allowance = 20 << 20
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	for ticker, inForce := time.NewTicker(250*time.Millisecond), int64(0); ; {
		notHeap := Held() - read("/memory/classes/heap/objects:bytes") - read("/memory/classes/heap/free:bytes")
		needed := read("/gc/heap/live:bytes") + notHeap
		limit := int64(math.MaxInt64)
		if data := bound(); data > 0 {
			limit = max(data+data/4+allowance, needed+needed/8)
		}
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
