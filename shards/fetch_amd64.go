package shards

import "unsafe"

// fetchSoon has the processor load three cache lines, without waiting for them.
//
//go:noescape
func fetchSoon(a, b, c unsafe.Pointer)
