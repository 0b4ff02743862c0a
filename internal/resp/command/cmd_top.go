package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
)

const maxTopCount = 1000

var errTopOff = errors.New("RL.TOP is turned off, by --no-top")

func topCommands() []*command {
	return inGroup(groupLimit, []*command{{
		name: "rl.top", arity: -1, maxArgs: 3, flags: flagReveals | flagNoScript | flagNoMulti, run: listHeaviest,
		summary: "The heaviest keys and subjects of the last five minutes: name, count, policy, database. The counts are lower bounds.",
		usage:   "[DENIED|ALLOWED] [count]", example: "RL.TOP DENIED 5",
	}})
}

func listHeaviest(s *Session, args [][]byte) (err error) {
	verdicts, count := []engine.Verdict{engine.Allowed, engine.Denied}, int64(10)
	if i := slices.IndexFunc(verdicts, func(v engine.Verdict) bool { return len(args) > 0 && usertext.Is(args[0], v.String()) }); i >= 0 {
		verdicts, args = verdicts[i:i+1], args[1:]
	}
	if len(args) > 0 {
		count, err = resp.ParseInt(args[0])
		if err != nil || count < 1 || count > maxTopCount || len(args) > 1 {
			return fmt.Errorf("invalid argument %s: expected DENIED or ALLOWED, and then a count from 1 to %d", usertext.Quote(args[0]), maxTopCount)
		}
	}
	if s.service.Engine.NoTop {
		return errTopOff
	}
	entries := s.service.Survey.Heaviest(s.caller.User, verdicts, int(count))
	s.out.Array(len(entries))
	for _, e := range entries {
		if e.IsCut {
			e.Name = append(e.Name, "..."...)
		}
		s.out.Array(4)
		s.out.Bulk(e.Name)
		s.out.Int(e.Count)
		if e.Policy == "" {
			s.out.Null()
		} else {
			s.out.String(e.Policy)
		}
		s.out.Int(int64(e.DB))
	}
	return nil
}
