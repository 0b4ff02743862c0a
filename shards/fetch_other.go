//go:build !amd64 && !arm64

package shards

func fetchSoon(_, _, _ uintptr) {}
