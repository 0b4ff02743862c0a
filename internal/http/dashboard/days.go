package dashboard

import (
	"cmp"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// daysCharted end with today.
const daysCharted = 31

// useByDay is a subject's under one metered limit, over all of its per values.
type useByDay struct {
	// Days is nil if the subject has more rows than one page of an export holds.
	Days []day `json:"days"`
}

type day struct {
	// Date is in the limit's zone.
	Date string `json:"date"`
	Used int64  `json:"used"`
}

func (d Dashboard) listDays(x *endpoint.Exchange) {
	subject, limit := subjectOf(x), x.Query("limit")
	line := endpoint.Line("RL.USAGE", string(subject.Policy), limit, "0", "BY", "day", "SUBJECT", string(subject.Name))
	endpoint.Answer(x, line, func(c *engine.Caller) (useByDay, error) { return d.useByDay(c, subject, limit) })
}

func (d Dashboard) useByDay(c *engine.Caller, subject engine.Subject, limitName string) (use useByDay, err error) {
	p, err := d.Engine.PoliciesFor(c).Find(subject.Policy)
	if err != nil {
		return use, err
	}
	limit, err := p.FindLimit(limitName)
	if err != nil {
		return use, err
	}
	dateOf := func(t algorithms.Micros) time.Time {
		year, month, day := time.UnixMicro(int64(t)).In(cmp.Or(limit.Rule.Calendar.Zone, time.UTC)).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	}
	from := dateOf(c.Now).AddDate(0, 0, 1-daysCharted)
	options := grammar.UsageOptions{From: from, ByDay: true, Subject: subject.Name, Count: grammar.MaxUsageCount}
	page, err := d.Engine.Usage(c, engine.UsageQuery{Policy: p.Name, Limit: limitName, UsageOptions: options})
	if err != nil || page.Next != 0 {
		return use, err
	}
	used := map[time.Time]int64{}
	for _, row := range page.Rows {
		used[dateOf(row.Start)] += row.Used
	}
	for i := range daysCharted {
		date := from.AddDate(0, 0, i)
		use.Days = append(use.Days, day{date.Format(time.DateOnly), used[date]})
	}
	return use, nil
}
