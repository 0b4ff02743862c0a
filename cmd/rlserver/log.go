package main

import (
	"io"
	"log/slog"
	"os"
	"strings"

	"google.golang.org/grpc/grpclog"

	"github.com/rlserver/rlserver/internal/base/audit"
)

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "verbose": slog.LevelDebug, "notice": slog.LevelInfo, "warning": slog.LevelWarn,
}

const jsonFormat = "json"

func newLogger(format string, level slog.Level) *slog.Logger {
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})
	if format == jsonFormat {
		handler = slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: spellDuration})
	}
	return slog.New(audit.AtEveryLevel(handler))
}

// spellDuration gives a duration its unit, which in JSON it would lack.
func spellDuration(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.String())
	}
	return a
}

// captureLibraryLogs takes over from the libraries that would write to standard error by themselves.
func captureLibraryLogs(logger *slog.Logger, level slog.Level) {
	slog.SetDefault(logger) // for package log too
	errors, details := slog.NewLogLogger(logger.Handler(), slog.LevelError).Writer(), io.Discard
	if level <= slog.LevelDebug {
		details = slog.NewLogLogger(logger.Handler(), slog.LevelDebug).Writer()
	}
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(details, io.Discard, errors)) // the first gets its warnings too
}

// asksForJSON looks at a command line that could not be parsed.
func asksForJSON(args []string) bool {
	line := strings.ReplaceAll(strings.Join(args, " "), "--log-format=", "--log-format ")
	if _, value, isGiven := strings.Cut(line, "--log-format "); isGiven {
		return strings.HasPrefix(value, jsonFormat)
	}
	runsServer := len(args) == 0 || args[0] == "serve" || strings.HasPrefix(args[0], "-")
	return runsServer && os.Getenv("RLSERVER_LOG_FORMAT") == jsonFormat
}

// logFailure is the last line of a server that logs JSON, and could not go on.
func logFailure(err error) {
	newLogger(jsonFormat, slog.LevelError).Error("the server has failed", "error", err.Error())
}
