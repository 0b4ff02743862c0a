//go:build !linux

package cluster

import "errors"

func reserve(string, int64) error { return errors.ErrUnsupported }
