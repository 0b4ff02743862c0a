package web

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

const authPrefix = "/v1/auth/"

// tryForwardAuth reports false if the request is for another route. It reads the path as it
// was sent, since a visitor's may follow the policy's name.
func (s *site) tryForwardAuth(c *call) bool {
	rest, isAuth := bytes.CutPrefix(c.URI().PathOriginal(), []byte(authPrefix))
	escaped, _, _ := bytes.Cut(rest, []byte("/"))
	name, err := endpoint.UnescapePath(escaped)
	if !isAuth || err != nil || len(name) == 0 {
		return false
	}
	p, err := s.Engine.Policies.Load().Find(name)
	c.proxied.read(&c.Exchange, p, rest[len(escaped):])
	switch {
	case !s.proxies.admit(&c.Exchange, &c.proxied):
	case err != nil:
		c.WriteError(http.StatusNotFound, err)
	default:
		s.forwardAuth(c, p, name)
	}
	return true
}

// forwardAuth ignores other parameters than its own, as some proxies pass on the visitor's.
func (s *site) forwardAuth(c *call, p *policy.Policy, policyName []byte) {
	r, request := &c.proxied, c.beginCheck()
	subject, subjectErr := r.subjectUnder(p)
	cost, isFree, costErr := r.costUnder(p)
	denialStatus, statusErr := c.denialStatus()
	if err := cmp.Or(statusErr, subjectErr, costErr); err != nil {
		c.WriteError(http.StatusBadRequest, err)
		return
	}
	request.Subject, request.Cost = engine.Subject{Policy: policyName, Name: subject}, cost
	if isFree { // even from an address that is banned
		request.Mode = algorithms.Force
	}
	if len(subject) == 0 {
		r.text = access.AppendSubject(r.text[:0], s.visitorAddress(c, p))
		request.Subject.Name, request.Subject.IsAnonymous = r.text, true
	}
	s.decide(c, denialStatus)
}

func (c *call) denialStatus() (int, error) {
	if len(c.proxied.path) > 0 { // after which the query is the visitor's
		return http.StatusTooManyRequests, nil
	}
	switch string(c.QueryArgs().Peek("deny_status")) {
	case "", "429":
		return http.StatusTooManyRequests, nil
	case "403":
		return http.StatusForbidden, nil
	}
	return 0, errors.New("deny_status must be 429 or 403")
}

// visitorAddress falls back from the policy's header to X-Forwarded-For, and from that to the proxy's own address.
func (s *site) visitorAddress(c *call, p *policy.Policy) netip.Addr {
	r, header := &c.proxied, cmp.Or(p.AddressHeader, forwardedFor)
	addr, isSure := access.ClientIn(header, r.addresses, s.TrustedProxies)
	if isSure {
		return addr
	}
	if !addr.IsValid() {
		addr, _ = access.ClientIn(forwardedFor, r.forwardedFor, s.TrustedProxies)
	}
	s.Unaddressed.Add(1)
	s.Gate.Warn("a proxy gave no usable address for a visitor, so visitors may share a limit",
		slog.String("proxy", c.Client.Addr.String()), slog.String("policy", p.Name), slog.String("header", header))
	return cmp.Or(addr, c.Client.Addr)
}
