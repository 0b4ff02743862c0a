package audit

import (
	"context"
	"log/slog"
)

type markKey struct{}

// marked is the context of every record of a change.
var marked = context.WithValue(context.Background(), markKey{}, true)

// AtEveryLevel returns a handler that logs changes even if h is set to leave out their level.
func AtEveryLevel(h slog.Handler) slog.Handler { return handler{h} }

type handler struct{ slog.Handler }

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return ctx.Value(markKey{}) != nil || h.Handler.Enabled(ctx, level)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }
