package grammar

import (
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
)

// SpellCheck returns the words that Check reads as this cost and these options.
func SpellCheck(cost algorithms.Amount, o *limiter.Options, isAnonymous bool) []string {
	words := []string{cost.String()}
	add := func(isGiven bool, name option, value ...string) {
		if isGiven {
			words = append(append(words, name.String()), value...)
		}
	}
	add(o.Peek, optionPeek)
	add(o.HasAt, optionAt, inMs(o.At))
	add(o.Mode == algorithms.Force, optionForce)
	add(o.Mode == algorithms.Refund, optionRefund, inMs(o.Age)+"ms")
	add(o.Mode == algorithms.AtLeast, optionAtLeast)
	add(o.ID != nil && !o.Settles, optionID, string(o.ID))
	add(o.Settles, optionSettle, string(o.ID))
	add(o.Keep != 0, optionKeep, inMs(o.Keep)+"ms")
	add(o.Durable, optionDurable)
	add(isAnonymous, optionAnonymous)
	return words
}

func inMs(t algorithms.Micros) string {
	return fmt.Sprintf("%d.%03d", t/algorithms.Millisecond, t%algorithms.Millisecond)
}
