//go:build amd64 || arm64

package cpu

import "unsafe"

// Prefetch starts loading the cache lines at the addresses, and does not wait for them.
//
//go:noescape
func Prefetch(addresses []unsafe.Pointer)
