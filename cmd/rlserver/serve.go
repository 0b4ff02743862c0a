package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/memory"
	"github.com/rlserver/rlserver/server"
)

// Run serves until a signal.
func (f *flags) Run() (err error) {
	logger := newLogger(f.LogFormat, logLevels[f.LogLevel])
	captureLibraryLogs(logger, logLevels[f.LogLevel])
	for _, name := range f.unknownVariables {
		logger.Warn("an environment variable is no flag's, and is ignored: rlserver --help lists them", "name", name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // or a log reader that has gone would end the process

	if f.WatchSecrets {
		watchSecrets(ctx, f.secretFiles(), hangUps) // before they are loaded, so that no change is missed
	}
	certificates := f.certificates()
	if certificates != nil {
		if err := certificates.Load(); err != nil {
			return err
		}
	}
	config := f.config(logger)
	config.MemoryLimit = memory.FollowAvailable(ctx)
	listeners, http, err := f.listeners(ctx, certificates)
	if err != nil {
		return err
	}
	config.FrontEnd, err = f.openEnvoy(ctx, certificates)
	if err != nil {
		return err
	}
	config.Cluster, err = f.openCluster(ctx, f.TLSPort)
	if err != nil {
		return err
	}
	config.HTTP, config.FirstPortHasTLS = http, certificates != nil && !f.hasPlainPortBesideTLS()
	if f.HealthHTTP != "" {
		config.HealthHTTP, err = listenHTTP(ctx, "--health-http", f.HealthHTTP)
		if err != nil {
			return err
		}
	}
	s := server.New(config)
	go memory.Confine(ctx, s.DataMemory, config.MemoryLimit)
	go reloadOn(hangUps, s, certificates, logger)
	if err := s.Serve(ctx, listeners...); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

func (f *flags) config(logger *slog.Logger) server.Config {
	maxMemory, _ := f.maxMemory()
	maxReplyMemory, _ := f.maxReplyMemory()
	usageKeep, _ := f.usageKeep()
	proxies, _ := parseTrustedProxies(f.TrustedProxies)
	connections := f.connectionsThatFit()
	if connections < f.MaxClients {
		logger.Warn("lowered --maxclients to fit the limit on open files; raise it with ulimit -n", "maxclients", connections, "files", openFileLimit())
	}
	var profiler http.Handler
	if f.Pprof {
		profiler = profiles()
	}
	return server.Config{
		PoliciesFile: f.Policies, TrustedProxies: proxies,
		Dir: f.Dir, Salvage: f.Salvage, TrustClock: f.TrustClock, UsageKeep: usageKeep,
		MaxMemory: maxMemory, FollowsMemoryLimit: f.MaxMemory == "", NoEviction: f.MaxMemoryPolicy == "noeviction",
		Password: f.RequirePass, PasswordFile: f.RequirePassFile, UsersFile: f.Users, Unprotected: f.ProtectedMode == "no",
		Profiles: profiler, NoTop: f.NoTop,
		MaxClients: min(f.MaxClients, connections), MaxConnections: connections, MaxReplyMemory: maxReplyMemory,
		ScriptTimeLimit: time.Duration(f.LuaTimeLimit) * time.Millisecond, NoScripts: f.NoScripts,
		// The nanosecond keeps 0, which is every command, from meaning the default.
		SlowlogThreshold: cmp.Or(time.Duration(f.SlowlogLogSlowerThan)*time.Microsecond, time.Nanosecond),
		SlowlogMaxLen:    f.SlowlogMaxLen,
		Logger:           logger, Version: version(),
	}
}

// connectionsThatFit returns how many clients the limit on open files allows, whatever
// their protocol. One too many then gets an error instead of silence, and saving goes on.
func (f *flags) connectionsThatFit() int {
	// For listeners, the log, the directory, the runtime and the first four event loops, and
	// two for each further one.
	reserved := 32 + 2*max(0, runtime.GOMAXPROCS(0)-4)
	fit := openFileLimit() - reserved
	if f.ClusterAddr != "" {
		// A busy client may need a link to another node, and so may that node's clients to this.
		const linksUnderLoad = 4096
		fit -= min(fit*2/3, linksUnderLoad)
	}
	return max(1, fit)
}

func reloadOn(signals <-chan os.Signal, s *server.Server, certificates *access.Certificates, logger *slog.Logger) {
	for range signals {
		err := s.Reload()
		if certificates != nil {
			err = errors.Join(err, certificates.Load())
		}
		if err != nil {
			logger.Error("a file could not be reloaded, and its old contents stay in force", "error", err.Error())
		} else {
			logger.Info("reloaded the files")
		}
	}
}
