//go:build !linux

package persist

import "os"

func dropFromCache(*os.File) {}
