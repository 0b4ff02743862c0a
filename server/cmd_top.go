package server

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

const maxTopCount = 1000

var errTopOff = errors.New("RL.TOP is turned off, by --no-top")

func topCommands() []*command {
	return inGroup(groupLimit, []*command{{
		name: "rl.top", arity: -1, maxArgs: 3, flags: flagReveals | flagNoScript | flagNoMulti, run: (*conn).top,
		summary: "The heaviest keys and subjects of the last five minutes: name, count, policy, database. The counts are estimates.",
		usage:   "[DENIED|ALLOWED] [count]", example: "RL.TOP DENIED 5",
	}})
}

func (c *conn) top(args [][]byte) (err error) {
	outcomes, count := []outcome{allowed, denied}, int64(10)
	for o, name := range outcomeNames {
		if len(args) > 0 && len(outcomes) > 1 && usertext.Is(args[0], name) {
			outcomes, args = []outcome{outcome(o)}, args[1:]
		}
	}
	if len(args) > 0 {
		if count, err = resp.ParseInt(args[0]); err != nil || count < 1 || count > maxTopCount || len(args) > 1 {
			return fmt.Errorf("invalid argument %s: expected DENIED or ALLOWED, and then a count from 1 to %d", usertext.Quote(args[0]), maxTopCount)
		}
	}
	if c.server.config.NoTop {
		return errTopOff
	}
	entries := heaviestIn(c.server.survey(question{Lists: [][]outcome{outcomes}, Count: int(count), Prefixes: c.user.Prefixes}), 0, int(count))
	c.out.Array(len(entries))
	for _, e := range entries {
		if e.IsCut {
			e.Name = append(e.Name, "..."...)
		}
		c.out.Array(4)
		c.out.Bulk(e.Name)
		if c.out.Int(e.Count); e.Policy == "" {
			c.out.Null()
		} else {
			c.out.String(e.Policy)
		}
		c.out.Int(int64(e.DB))
	}
	return nil
}
