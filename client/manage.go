package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// manageTimeout is for calls that no request waits on. It outlasts the server's own waits for its disk and its other nodes.
const manageTimeout = 15 * time.Second

// purgeTimeout is for a walk over all of a cluster.
const purgeTimeout = 10 * time.Minute

// Assignment is what one subject gets in place of its policy's usual terms. A field that is zero changes nothing.
type Assignment struct {
	// Plan is one of the policy's.
	Plan string
	// Cycle is the day, from 1 to 31, on which the subject's months start.
	Cycle int
	// Limits has rules by their limits' names, such as "fixed 9000000 month".
	Limits map[string]string
	// Per confines the Limits to one value, and cannot go with a Plan or a Cycle.
	Per PerValue
	// For ends all of this after a while. What was assigned with no end then applies again.
	For time.Duration
	// Note says why, for whoever looks later.
	Note string
}

// PerValue is one value of a limit that is counted for each, such as one member of an organisation. The zero
// value stands for the whole subject.
type PerValue struct{ Name, Value string }

func (p PerValue) appendTo(options []any) []any {
	return appendIf(options, p != PerValue{}, "PER", p.Name, p.Value)
}

// Parts names some of a subject's assignments. The zero value stands for all of them, but not for the grants.
type Parts struct {
	Plan, Cycle bool
	Limits      []string
	// Grants takes back all of them, and Grant the one with this id.
	Grants bool
	Grant  string
	// Per names the parts of one value only.
	Per PerValue
}

// Grant is an amount on top of a fixed limit, until its window ends.
type Grant struct {
	Limit  string
	Amount int64
	// For makes it credit, which lasts for this long and is spent once each window's allowance is.
	For time.Duration
	// Per confines it to one value.
	Per PerValue
	// ID has the grant made once, however often it is sent. Without one, each call is a new grant.
	ID   string
	Note string
}

// about begins a command about a policy's subject.
func (c Charge) about(command string) []any {
	return []any{command, c.layers[0].key, c.layers[0].limit.policy}
}

func (c Charge) checkSubject() error {
	if !c.isPolicy() {
		return errors.New("rlserver: a subject is given as Policy(name).For(subject)")
	}
	return c.check()
}

// manage sends a command that is safe to run twice.
func (c *Client) manage(ctx context.Context, command []any) (*redis.Cmd, error) {
	defer c.denials.forget()
	return c.resend(ctx, max(manageTimeout, c.conn.timeout), time.Now().Add(defaultKeep), command)
}

func (c *Client) change(ctx context.Context, name string, subject Charge, options []any) (*redis.Cmd, error) {
	if err := subject.checkSubject(); err != nil {
		return nil, err
	}
	return c.manage(ctx, details{isAnonymous: subject.isAnonymous}.appendTo(append(subject.about(name), options...)))
}

func appendIf(args []any, isGiven bool, option ...any) []any {
	if isGiven {
		return append(args, option...)
	}
	return args
}

// Assign changes a subject's terms, and keeps what it has spent. The subject is a charge
// such as Policy("llm").For("acme"), whose cost does not matter.
func (c *Client) Assign(ctx context.Context, subject Charge, a Assignment) error {
	options := appendIf(nil, a.Plan != "", "PLAN", a.Plan)
	options = appendIf(options, a.Cycle != 0, "CYCLE", a.Cycle)
	for _, name := range slices.Sorted(maps.Keys(a.Limits)) {
		options = append(options, "LIMIT", name, a.Limits[name])
	}
	if options == nil {
		return errors.New("rlserver: an assignment needs a Plan, a Cycle or Limits")
	}
	options = appendIf(a.Per.appendTo(options), a.For != 0, "FOR", formatDuration(a.For))
	_, err := c.change(ctx, "RL.ASSIGN", subject, appendIf(options, a.Note != "", "NOTE", a.Note))
	return err
}

// Unassign ends some of a subject's assignments, and reports whether it found any.
func (c *Client) Unassign(ctx context.Context, subject Charge, p Parts) (bool, error) {
	options := appendIf(appendIf(appendIf(nil, p.Plan, "PLAN"), p.Cycle, "CYCLE"), p.Grants, "GRANTS")
	for _, name := range p.Limits {
		options = append(options, "LIMIT", name)
	}
	options = appendIf(p.Per.appendTo(options), p.Grant != "", "GRANT", p.Grant)
	reply, err := c.change(ctx, "RL.UNASSIGN", subject, options)
	if err != nil {
		return false, err
	}
	return reply.Bool()
}

// Grant raises one of a subject's limits, and returns the numbers of that limit.
func (c *Client) Grant(ctx context.Context, subject Charge, g Grant) (Decision, error) {
	options := appendIf([]any{g.Limit, g.Amount, "ID", cmp.Or(g.ID, rand.Text())}, g.Note != "", "NOTE", g.Note)
	options = appendIf(g.Per.appendTo(options), g.For != 0, "FOR", formatDuration(g.For))
	reply, err := c.change(ctx, "RL.GRANT", subject, options)
	if err != nil {
		return Decision{}, err
	}
	o, err := readOutcome(reply)
	o.Layer = 0
	return o.Decision, err
}

// Purge deletes all that is stored about a policy's subjects that match a pattern, such as "test:*": their counts,
// ids, assignments, grants and usage. It returns how many those were, and needs the admin role.
func (c *Client) Purge(ctx context.Context, policy, pattern string) (subjects int, err error) {
	defer c.denials.forget()
	reply, err := c.conn.doWithin(ctx, purgeTimeout, []any{"RL.PURGE", policy, pattern})
	if err != nil {
		return 0, err
	}
	return reply.Int()
}
