//go:build !unix

package main

import "log/slog"

func clientsThatFit(requested int, _ *slog.Logger) int { return requested }
