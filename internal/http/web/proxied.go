package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

const forwardedFor = "X-Forwarded-For"

// proxied is a request that a proxy asks about. The proxy describes it in headers, or else sends one like it.
// Its bytes are the request's, and one that is used again keeps its memory.
type proxied struct {
	// path is what follows the policy's name. It is empty unless the proxy has appended the visitor's.
	path []byte
	// hasLogin says that the proxy has used its own header for that.
	hasLogin bool
	login    []byte
	host     []byte
	// subjects and addresses are the lines of the policy's headers.
	subjects, addresses, forwardedFor [][]byte
	// A proxy sets one header for the method and one for the target, and may pass on the visitor's others.
	methods, targets, overrides [][]byte
	hasOrigin, asksForMethod    bool

	text []byte
}

// read takes the policy as nil if there is none.
func (r *proxied) read(x *endpoint.Exchange, p *policy.Policy, path []byte) {
	*r = proxied{
		path: path, host: x.Request.Header.Host(), subjects: r.subjects[:0], addresses: r.addresses[:0], forwardedFor: r.forwardedFor[:0],
		methods: r.methods[:0], targets: r.targets[:0], overrides: r.overrides[:0], text: r.text,
	}
	subjectHeader, addressHeader := "", forwardedFor
	if p != nil {
		subjectHeader, addressHeader = p.CanonicalSubjectHeader, cmp.Or(p.AddressHeader, forwardedFor)
	}
	if subjectHeader == "Host" && len(path) == 0 {
		subjectHeader = "X-Forwarded-Host"
	}
	var methods, targets [3][]byte                           // the last line of each header
	for name, value := range x.Request.Header.AllInOrder() { // as they were sent, where All would rewrite cookies
		switch string(name) {
		case forwardedFor:
			r.forwardedFor = append(r.forwardedFor, value)
		case proxyLoginHeader: // the last is the proxy's, should it have passed on a visitor's too
			r.login, r.hasLogin = value, true
		case "X-Forwarded-Method":
			methods[0] = value
		case "X-Original-Method":
			methods[1] = value
		case "X-Forwarded-Uri":
			targets[0] = value
		case "X-Original-Uri":
			targets[1] = value
		case "X-Original-Url":
			targets[2] = value
		case "X-Http-Method-Override", "X-Http-Method", "X-Method-Override":
			r.overrides = append(r.overrides, value)
		case "Origin":
			r.hasOrigin = true
		case "Access-Control-Request-Method":
			r.asksForMethod = true
		}
		if string(name) == subjectHeader {
			r.subjects = append(r.subjects, value)
		}
		if string(name) == addressHeader {
			r.addresses = append(r.addresses, value)
		}
	}
	r.methods, r.targets = r.appendGiven(r.methods, methods, x.Method()), r.appendGiven(r.targets, targets, path)
}

// appendGiven adds the request's own part to those in headers, if it is like the visitor's, or there are none.
func (r *proxied) appendGiven(list [][]byte, fromHeaders [3][]byte, own []byte) [][]byte {
	for _, value := range fromHeaders {
		if len(value) > 0 {
			list = append(list, value)
		}
	}
	if len(r.path) > 0 || len(list) == 0 {
		list = append(list, own)
	}
	return list
}

// subjectUnder returns nothing if the request lacks the policy's header.
func (r *proxied) subjectUnder(p *policy.Policy) (subject []byte, err error) {
	switch {
	case len(r.subjects) > 1: // the proxy may have verified another than we would read
		return nil, fmt.Errorf("the header %s is given twice", p.SubjectHeader)
	case len(r.subjects) == 1:
		subject = r.subjects[0]
	}
	if p.CanonicalSubjectHeader == "Host" {
		site := url.URL{Host: cmp.Or(string(subject), string(r.host))}
		subject = []byte(strings.TrimSuffix(strings.ToLower(site.Hostname()), "."))
	}
	r.text = p.AppendSubject(r.text[:0], subject)
	if p.IsSecret {
		return fingerprint.AsSecret(r.text), nil
	}
	return r.text, nil
}

// costUnder charges the dearest request that the headers could mean. It also reports whether that is a free preflight.
func (r *proxied) costUnder(p *policy.Policy) (cost algorithms.Amount, isFree bool, err error) {
	if len(r.overrides) > 0 {
		named := bytes.Fields(bytes.ToUpper(bytes.ReplaceAll(bytes.Join(r.overrides, []byte(" ")), []byte(","), []byte(" "))))
		named = slices.CompactFunc(named, bytes.Equal)
		if len(named) > 1 && p.HasCosts() { // applications differ on which one counts
			return cost, false, errors.New("the request overrides its method with more than one other")
		}
		r.methods = append(r.methods, named...)
	}
	isPreflight := r.isPreflightUnder(p)
	if !p.HasCosts() && !isPreflight {
		return algorithms.Units(1), false, nil
	}
	for _, target := range r.targets {
		if isPreflight {
			cost = cost.Max(p.CostOfPreflight(string(target)))
			continue
		}
		for _, method := range r.methods {
			cost = cost.Max(p.CostOf(string(method), string(target)))
		}
	}
	return cost, isPreflight && cost == algorithms.Amount{}, nil
}

// isPreflightUnder reports whether a browser asks what it may send, which it does without any key.
func (r *proxied) isPreflightUnder(p *policy.Policy) bool {
	isOther := func(method []byte) bool { return string(method) != http.MethodOptions }
	hasKey := p.VisitorsNameThemselves && len(r.subjects) > 0
	return r.hasOrigin && r.asksForMethod && !hasKey && !slices.ContainsFunc(r.methods, isOther)
}
