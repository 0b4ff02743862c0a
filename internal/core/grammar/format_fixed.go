package grammar

import "github.com/rlserver/rlserver/internal/core/limiter"

// FormatFixed returns the words after the key that RL.FIXED reads as this request, whose
// window is aligned to the epoch.
func FormatFixed(r *limiter.Request) []string {
	layer := &r.Layers[0]
	return append([]string{layer.Rule.Limit.String(), inMs(layer.Rule.Window) + "ms"}, FormatCheck(&Call{Cost: layer.Cost}, &r.Options, false)...)
}
