//go:build !unix

package main

import "log/slog"

func clientsThatFit(wanted int, _ *slog.Logger) int { return wanted }
