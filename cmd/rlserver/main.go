// Rlserver is a rate limiter that speaks the Redis protocol.
package main

import (
	"fmt"
	"os"
)

func main() {
	line, command := parseCommandLine(os.Args[1:])
	err := command.Run()
	switch {
	case err == nil:
		return
	case command.Command() == "serve" && line.Serve.LogFormat == jsonFormat:
		logFailure(err)
	default:
		fmt.Fprintln(os.Stderr, "rlserver: error:", err)
	}
	os.Exit(1)
}
