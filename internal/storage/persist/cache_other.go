//go:build !linux

package persist

func dropFromCache(File) {}
