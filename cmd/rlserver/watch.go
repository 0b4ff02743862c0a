package main

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

const watchInterval = 500 * time.Millisecond

// secretFiles are those that are otherwise read again only on SIGHUP.
func (f *flags) secretFiles() []string {
	paths := []string{f.RequirePassFile, f.Users, f.TLSCertFile, f.TLSKeyFile, f.TLSCACertFile, f.ClusterTLSCertFile, f.ClusterTLSKeyFile, f.ClusterTLSCACertFile}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// watchSecrets sends a SIGHUP for each change to the files from now on, until the context ends.
func watchSecrets(ctx context.Context, paths []string, hangUps chan<- os.Signal) {
	w := periodic.Watcher[[]string]{Equal: slices.Equal[[]string], Read: func() (contents []string, _ error) {
		for _, path := range paths {
			data, _ := yamlfile.ReadFile(path) // the reload will say what is wrong
			contents = append(contents, string(data))
		}
		return contents, nil
	}}
	w.Take()
	go periodic.Every(ctx, watchInterval, func() {
		if _, hasChanged := w.Poll(); hasChanged {
			hangUps <- syscall.SIGHUP
		}
	})
}
