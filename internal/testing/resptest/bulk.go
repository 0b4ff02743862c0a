package resptest

import (
	"fmt"
	"strings"
)

// Repeat sends a command for each number below n, and counts the replies by their
// first word.
func (c *Client) Repeat(n int, template string) map[string]int {
	const pipeline = 1000
	outcomes := map[string]int{}
	for from := 0; from < n; from += pipeline {
		var batch strings.Builder
		for i := from; i < min(n, from+pipeline); i++ {
			fmt.Fprintf(&batch, template+"\r\n", i)
		}
		c.Send(batch.String())
		for range min(pipeline, n-from) {
			word, _, _ := strings.Cut(c.Receive().String(), " ")
			outcomes[word]++
		}
	}
	return outcomes
}
