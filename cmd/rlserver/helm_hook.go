package main

import (
	"context"
	"os"

	"github.com/rlserver/rlserver/internal/tools/helmhook"
)

// helmHook has the fields of [helmhook.Upgrade].
type helmHook struct {
	Namespace, StatefulSet   string   `env:"-" required:""`
	SmallClaims              []string `env:"-"`
	Size                     string   `env:"-"`
	UnboundClaims, StuckPods []string `env:"-"`
}

// Run has no deadline but its Job's.
func (h helmHook) Run() error { return helmhook.Upgrade(h).Prepare(context.Background(), os.Stdout) }
