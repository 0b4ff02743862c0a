//go:build !windows

package main

import "syscall"

const (
	errRefused       = syscall.ECONNREFUSED
	errNoSuchAddress = syscall.EADDRNOTAVAIL
	errNoSuchFamily  = syscall.EAFNOSUPPORT
	errAddressInUse  = syscall.EADDRINUSE
)
