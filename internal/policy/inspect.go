package policy

import (
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/slot"
)

// Standing is where a subject stands under a policy.
type Standing struct {
	// Limits is nil for a subject that is exempt. Looks has what is left of each.
	Limits []Limit
	Looks  []algorithms.Decision
	BanMs  int64
}

// Inspect looks at each of a subject's limits apart, and changes nothing. It fills in
// the request for decide to answer, as Check does.
func (p *Policy) Inspect(request *limiter.Request, subject []byte, isAnonymous bool, decide func() (*limiter.Result, error)) (Standing, error) {
	if len(subject) > limiter.MaxKeySize {
		return Standing{}, errSubjectSize
	}
	s := Standing{Limits: p.LimitsFor(subject, isAnonymous)}
	tag, names := slot.Tag(slot.Of(subject)), p.keyNamesFor(isAnonymous)
	look := func(i int, withBan bool) (*limiter.Result, error) {
		if err := errors.Join(request.ParseCheck([][]byte{[]byte("0"), []byte("PEEK")}), request.AddLimit(&s.Limits[i].Rule, keyStart, tag, keyTagEnd, names[i], subject)); err != nil {
			return nil, err
		} else if withBan {
			request.AddBan(p.Ban, keyStart, tag, keyTagEnd, names[len(s.Limits)], subject)
		}
		return decide()
	}
	for i := range s.Limits {
		result, err := look(i, false)
		if err != nil {
			return s, err
		}
		s.Looks = append(s.Looks, *result.Decision)
	}
	if p.Ban == 0 || s.Limits == nil {
		return s, nil
	}
	result, err := look(0, true)
	if err == nil {
		s.BanMs = result.WaitMs // only a ban makes a cost of 0 wait
	}
	return s, err
}
