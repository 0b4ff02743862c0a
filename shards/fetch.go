//go:build amd64 || arm64

package shards

// fetchSoon has the processor load three cache lines, without waiting for them. Any address is harmless.
func fetchSoon(a, b, c uintptr)
