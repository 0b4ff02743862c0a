package requestlog

import (
	"cmp"
	"slices"
)

// Summary says how a log was read.
type Summary struct {
	Format string `json:"format"`
	// Wrappers were taken off its lines, from the outside in.
	Wrappers []string `json:"wrappers,omitempty"`
	Fields   Fields   `json:"fields"`
	// AssumedUTC says that times named no zone, and that none was given.
	AssumedUTC bool    `json:"assumed_utc"`
	Unreadable Skipped `json:"unreadable"`
	// NotRequests counts the lines about something else, such as a server's start.
	NotRequests int64 `json:"not_requests"`

	// Warnings say why the addresses may not be the clients'.
	Warnings []string `json:"-"`
	// Services are the first few that a wrapper named as the writers of requests.
	Services []Text `json:"-"`
}

// Fields names those that were used, by what they were used for.
type Fields struct {
	Time    Text `json:"time"`
	Subject Text `json:"subject"`
	Address Text `json:"address,omitempty"`
	Method  Text `json:"method,omitempty"`
	Path    Text `json:"path,omitempty"`
	Cost    Text `json:"cost,omitempty"`

	Units map[string]Text `json:"units,omitempty"`
	Pers  map[string]Text `json:"per,omitempty"`
	Plan  Text            `json:"plan,omitempty"`
}

// Summary describes what has been read so far.
func (r *Reader) Summary() Summary {
	c, names := &r.columns, r.format.fields()
	f := Fields{
		Time: c.time.name(names), Address: c.client.address.name(names),
		Method: c.method.name(names), Path: c.path.name(names), Cost: c.cost.name(names),
		Units: namesOf(c.units, names), Pers: namesOf(c.pers, names), Plan: c.plan.name(names),
	}
	if c.client.usedHeader {
		f.Address = c.client.forwarded.name(names) + " and " + f.Address
	}
	f.Subject = cmp.Or(c.subject.name(names), f.Address)
	if slices.Contains(c.date.wasUsed, true) {
		f.Time = c.date.name(names) + " and " + f.Time
	}
	if r.signs.sawMethod {
		f.Method = cmp.Or(f.Method, c.requestLine.name(names), f.Path)
	}
	return Summary{
		Format: r.format.name, Wrappers: r.wrappers, Fields: f, AssumedUTC: r.times.assumedUTC, Unreadable: r.unreadable, NotRequests: r.others,
		Warnings: c.client.doubts.warnings(f.Address, r.options), Services: r.signs.services,
	}
}

func namesOf(roles []namedRole, fields []string) map[string]Text {
	names := map[string]Text{}
	for _, r := range roles {
		names[string(r.key)] = r.name(fields)
	}
	return names
}
