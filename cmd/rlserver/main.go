// Rlserver is a rate limiter that speaks the Redis protocol.
package main

import (
	"fmt"
	"os"
)

func main() {
	_, command := parseCommandLine(os.Args[1:])
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "rlserver: error:", err)
		os.Exit(1)
	}
}
