// Package property runs rapid's property tests from a fixed seed, so that a
// test passes or fails the same way on every machine.
//
// To explore further: go test ./internal/core/limiter -rapid.seed=7 -rapid.checks=100000
package property

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var setDefaults = sync.OnceValue(func() error {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			return err
		}
	}
	return nil
})

// Check is rapid.Check with this project's defaults.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := setDefaults(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
