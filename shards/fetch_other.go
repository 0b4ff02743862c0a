//go:build !amd64

package shards

import "unsafe"

// fetchSoon reads from three cache lines. It returns their sum so that the reads are not
// optimised away.
//
//go:norace
//go:noinline
func fetchSoon(a, b, c unsafe.Pointer) byte { return *(*byte)(a) + *(*byte)(b) + *(*byte)(c) }
