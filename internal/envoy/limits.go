package envoy

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// keyPrefix begins the key of each count.
const keyPrefix = "envoy:"

// countLimits charges the descriptors that have a rate_limit, whether or not they are over it.
func (c *call) countLimits() error {
	c.caller.IsUncounted = true // for the limiter allows them all
	if c.service.options.SparesOthers {
		if err := c.spareOthers(); err != nil {
			return err
		}
	}
	for i := range c.descriptors {
		if d := &c.descriptors[i]; d.hasLimit() {
			if err := c.countLimit(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) spareOthers() error {
	for i := range c.descriptors {
		d := &c.descriptors[i]
		if !d.hasLimit() || d.isNegative {
			continue
		}
		count, err := c.add(d, 0)
		if err != nil {
			return err
		}
		d.isSpared = count+d.hits <= int64(d.Rule.Limit.RequestsPerUnit)
	}
	if !slices.ContainsFunc(c.descriptors, func(d descriptor) bool { return d.hasLimit() && !d.isNegative && !d.isSpared }) {
		for i := range c.descriptors {
			c.descriptors[i].isSpared = false
		}
	}
	return nil
}

func (c *call) countLimit(d *descriptor) error {
	hits := d.hits
	if d.isSpared {
		hits = 0
	}
	count, err := c.add(d, hits)
	if err != nil {
		return err
	}
	result, limit := &c.result[0], int64(d.Rule.Limit.RequestsPerUnit)
	d.status.CurrentLimit, d.status.LimitRemaining = d.Rule.Limit, uint32(max(0, limit-count))
	d.status.DurationUntilReset = &durationpb.Duration{Seconds: secondsLeft(&c.rule, result.Time)}
	if d.isNegative {
		return nil
	}
	switch {
	case count <= limit:
		result.Outcome = policy.Allowed
	case d.Rule.IsShadow:
		result.Outcome = policy.WouldDeny
	case c.service.options.IsShadow:
		result.Outcome, d.status.Code = policy.WouldDeny, rls.RateLimitResponse_OVER_LIMIT
	default:
		result.Outcome, d.status.Code = policy.Denied, rls.RateLimitResponse_OVER_LIMIT
	}
	c.service.host.Engine.Count(&c.caller, &c.request[0], result)
	c.seriesOf(d).add(d.hits, count, limit, c.service.options.NearShare, d.Rule.IsShadow)
	return nil
}

// add adds hits to a descriptor's count, and returns that. Of a count that was over the limit
// before, it tells only that it is over.
func (c *call) add(d *descriptor, hits int64) (count int64, err error) {
	// The limiter reports nothing below 0 as remaining, so it is given room past the limit. Even hits that
	// are spared need that, as the metrics count how many of them are over.
	room := int64(d.Rule.Limit.RequestsPerUnit) + max(1, d.hits)
	c.rule = algorithms.Rule{Algorithm: algorithms.Fixed, Limit: algorithms.Units(room)}
	c.text = d.AppendCounter(append(c.text[:0], keyPrefix...))
	if calendar, ok := rules.CalendarOf(d.Rule.Limit, c.service.options.Calendars); ok {
		c.rule.Calendar, c.text = calendar, append(c.text, calendar.Cycle()...)
	} else {
		window := rules.Seconds(d.Rule.Limit)
		c.rule.Window, c.text = algorithms.Micros(window)*algorithms.Second, append(strconv.AppendInt(c.text, window, 10), 's')
	}
	c.text = shorten(c.text, limiter.MaxKeySize)
	req := &c.request[0]
	req.Reset()
	req.IsCheck, req.Mode = false, algorithms.Force
	if d.isNegative {
		req.Mode = algorithms.Refund
	}
	req.Add(c.text, &c.rule, algorithms.Units(hits))
	c.service.host.Engine.Decide(&c.caller, c.request[:], c.result[:])
	return room - c.result[0].Remaining, c.result[0].Err
}

// secondsLeft counts from the start of the present second, as that service does.
func secondsLeft(rule *algorithms.Rule, now algorithms.Micros) int64 {
	now -= now % algorithms.Second
	if rule.Calendar.Period == 0 {
		return int64((rule.Window - now%rule.Window) / algorithms.Second)
	}
	_, end := rule.Calendar.WindowAt(now)
	return int64((end - now) / algorithms.Second)
}

// shorten replaces the end of a long name with a digest of it all. To refuse the name would let
// a client with a long header past a gateway that fails open.
func shorten(name []byte, maxSize int) []byte {
	if len(name) <= maxSize {
		return name
	}
	digest := sha256.Sum256(name)
	return hex.AppendEncode(name[:maxSize-hex.EncodedLen(len(digest))], digest[:])
}
