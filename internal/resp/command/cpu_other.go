//go:build !unix

package command

func cpuInfo(*Session) []setting { return nil }
