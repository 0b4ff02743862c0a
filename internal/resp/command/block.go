package command

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
)

// needsTicket leaves the call's request in s.requests, if it asks to wait in line with its reply held.
func (s *Session) needsTicket(next *call) bool {
	return next.cmd.decider != nil && s.conn != nil && hasOption(next, "BLOCK") &&
		next.cmd.decider.read(&s.requestsFor(1)[0], next.args) == nil && s.requests[0].NeedsTicket()
}

// block runs such a call wherever its keys are, again and again, and leaves its last reply.
func (s *Session) block(next *call) error {
	if err := s.expectWait(); err != nil {
		return err
	}
	s.flush()
	s.service.blocked.Add(1)
	defer s.service.blocked.Add(-1)
	ask := func(ticket []byte, left algorithms.Micros) (isWaiting bool, err error) {
		s.out.Reset()
		s.durable.truncate(0)
		ticketed := *next
		ticketed.args = append(slices.Clip(next.args), []byte(grammar.TicketOption), ticket, []byte(grammar.FormatDelay(left)))
		err = s.runAnywhere(&ticketed)
		s.report()
		return err == nil && isDenialWithWait(s.out.Bytes()), err
	}
	err := s.service.Engine.Block(&s.caller, &s.requests[0], engine.Blocked{Ask: ask, Watch: s.conn.WatchForHangUp})
	if errors.Is(err, engine.ErrCancelled) {
		s.closing = errGone
	}
	if err != nil {
		s.out.Reset()
		s.durable.truncate(0)
		s.writeError(err)
	}
	return nil
}

// isDenialWithWait reads a reply, since it may be another node's. In any form, a decision's first integers are the same.
func isDenialWithWait(reply []byte) bool {
	const granted, waitMs = 0, 3
	var numbers []string
	for line := range strings.Lines(string(reply)) {
		if line[0] == ':' {
			numbers = append(numbers, strings.TrimSpace(line[1:]))
		}
	}
	return len(numbers) > waitMs && reply[0] != '-' && numbers[granted] == "0" && numbers[waitMs] != strconv.Itoa(algorithms.Never)
}

// noteRoom tells the lines of what a step of a transaction may have deleted. The limiter's own commands do so themselves.
func (s *Session) noteRoom(cmd *command, keys [][]byte) {
	switch {
	case cmd.is(flagClears):
		s.service.Engine.NoteRoomInAll()
	case cmd.is(flagWrite) && cmd.group != groupLimit:
		s.service.Engine.NoteRoom(s.caller.DB, keys...)
	}
}
