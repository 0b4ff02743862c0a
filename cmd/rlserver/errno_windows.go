package main

import "golang.org/x/sys/windows"

// Sockets fail with Winsock's codes. Package syscall has the Unix names too, but no call
// returns those.
const (
	errRefused       = windows.WSAECONNREFUSED
	errNoSuchAddress = windows.WSAEADDRNOTAVAIL
	errNoSuchFamily  = windows.WSAEAFNOSUPPORT
	errAddressInUse  = windows.WSAEADDRINUSE
)
