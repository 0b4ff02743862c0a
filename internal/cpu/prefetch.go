//go:build amd64 || arm64

package cpu

import "unsafe"

// Prefetch starts loading the cache line at p, and does not wait for it.
//
//go:noescape
func Prefetch(p unsafe.Pointer)
