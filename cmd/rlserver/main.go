// Rlserver is a rate limiter that speaks the Redis protocol.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rlserver/rlserver/server"
)

func main() {
	if err := run(parseFlags(os.Args[1:])); err != nil {
		fmt.Fprintln(os.Stderr, "rlserver: error:", err)
		os.Exit(1)
	}
}

func run(f flags) error {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: logLevels[f.LogLevel]}))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once

	listeners, err := listen(ctx, f.hosts(), f.Port)
	if err != nil {
		return err
	}
	for _, l := range listeners {
		logger.Info("ready to accept connections", "addr", l.Addr().String(), "version", version(), "pid", os.Getpid())
	}
	s := server.New(server.Config{
		MaxClients:      clientsThatFit(f.MaxClients, logger),
		ScriptTimeLimit: time.Duration(f.LuaTimeLimit) * time.Millisecond,
		NoScripts:       f.NoScripts,
		Logger:          logger,
		Version:         version(),
	})
	if err := s.Serve(ctx, listeners...); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}
