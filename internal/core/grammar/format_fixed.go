package grammar

import "github.com/rlserver/rlserver/internal/core/limiter"

// FormatFixed returns the words after the key that RL.FIXED reads as this request, whose
// window is aligned to the epoch, or a calendar's in UTC.
func FormatFixed(r *limiter.Request) []string {
	layer := &r.Layers[0]
	window := inMs(layer.Rule.Window) + "ms"
	if layer.Rule.Calendar.Period != 0 {
		window = layer.Rule.Calendar.Cycle()
	}
	return append([]string{layer.Rule.Limit.String(), window}, FormatCheck(&Call{Cost: layer.Cost}, &r.Options, false)...)
}
