package resptest

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Pairs is a load of commands that each change two keys, for tests of what a crash or a
// copy keeps: a value moves back and forth between two names, and RL.ALL charges two
// layers. The number is how many pairs of each kind there are.
type Pairs int

// Create makes the values.
func (n Pairs) Create(c *Client) { c.Repeat(int(n), "SET {%d}here value") }

// Churn changes them until the connection breaks.
func (n Pairs) Churn(c *Client) {
	var round strings.Builder
	for _, names := range [][2]string{{"here", "there"}, {"there", "here"}} {
		for i := range int(n) {
			fmt.Fprintf(&round, "RENAME {%d}%s {%[1]d}%[3]s\r\n", i, names[0], names[1])
			fmt.Fprintf(&round, "RL.ALL {%d}a FIXED 1e9 30d FROMFIRST AND {%[1]d}b FIXED 1e9 30d FROMFIRST\r\n", i)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(io.Discard, c.Conn)
	}()
	for err := error(nil); err == nil; {
		_, err = io.WriteString(c.Conn, round.String())
	}
	<-done
}

// RequireWhole checks that no command is kept in part, and returns how many charges are kept.
func (n Pairs) RequireWhole(t testing.TB, c *Client) (charges int) {
	t.Helper()
	require.Equal(t, map[string]int{"1": int(n)}, c.Repeat(int(n), "EXISTS {%d}here {%[1]d}there"), "values, by how many names they have")
	for i := range int(n) {
		first := spent(t, c, fmt.Sprintf("{%d}a", i))
		require.Equal(t, first, spent(t, c, fmt.Sprintf("{%d}b", i)), "the layers of pair %d", i)
		charges += first
	}
	return charges
}

// FirstCharges returns how often the first pair has been charged, which shows that Churn is under way.
func (Pairs) FirstCharges(t testing.TB, c *Client) int { return spent(t, c, "{0}a") }

func spent(t testing.TB, c *Client, key string) int {
	t.Helper()
	var allowed, limit, remaining int
	_, err := fmt.Sscan(c.Do("RL.FIXED "+key+" 1e9 30d FROMFIRST PEEK"), &allowed, &limit, &remaining)
	require.NoError(t, err)
	return limit - remaining
}
