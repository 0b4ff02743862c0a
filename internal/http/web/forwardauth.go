package web

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

const authPrefix = "/v1/auth/"

// proxied is a request that a proxy asks about. The proxy describes it in headers, or else sends one like it.
type proxied struct {
	*http.Request
	// path is what follows the policy's name. It is empty unless the proxy has appended the client's.
	path string
}

// withForwardAuth comes before any http.ServeMux, which would redirect a client's path such as //a.
func (s site) withForwardAuth(others http.Handler) http.Handler {
	gate := &proxyGate{site: s, seed: maphash.MakeSeed()}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// EscapedPath would decode a path that has a backslash, and a %2F in the policy's name with it.
		rest, isAuth := strings.CutPrefix(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), authPrefix)
		escaped, _, _ := strings.Cut(rest, "/")
		name, err := url.PathUnescape(escaped)
		if !isAuth || err != nil || name == "" {
			others.ServeHTTP(w, r)
		} else if user := gate.admit(w, r); user != nil {
			s.forwardAuth(w, proxied{r, rest[len(escaped):]}, user, name)
		}
	})
}

// forwardAuth ignores other parameters than its own, as some proxies pass on the client's.
func (s site) forwardAuth(w http.ResponseWriter, r proxied, user *access.User, policyName string) {
	p, err := s.Engine.Policies.Load().Find([]byte(policyName))
	if err != nil {
		endpoint.WriteError(w, http.StatusNotFound, err)
		return
	}
	subject, subjectErr := r.subjectIn(p.SubjectHeader)
	cost, costErr := r.costUnder(p)
	denialStatus, statusErr := r.denialStatus()
	if err := cmp.Or(statusErr, subjectErr, costErr); err != nil {
		endpoint.WriteError(w, http.StatusBadRequest, err)
		return
	}
	request := engine.Request{IsCheck: true, Subject: engine.Subject{Policy: []byte(p.Name), Name: []byte(subject)}}
	request.Cost = cost
	if subject == "" {
		request.Subject.Name, request.Subject.IsAnonymous = []byte(access.SubjectOf(s.clientAddress(r.Request))), true
	}
	s.decide(w, user, request, denialStatus)
}

func (r proxied) denialStatus() (int, error) {
	switch asked := r.URL.Query().Get("deny_status"); {
	case r.path != "", asked == "", asked == "429": // after a path, the query is the client's
		return http.StatusTooManyRequests, nil
	case asked == "403":
		return http.StatusForbidden, nil
	}
	return 0, errors.New("deny_status must be 429 or 403")
}

// subjectIn returns "" if the request lacks the header.
func (r proxied) subjectIn(header string) (string, error) {
	isHost := strings.EqualFold(header, "Host")
	if isHost && r.path == "" {
		header = "X-Forwarded-Host"
	}
	if len(r.Header.Values(header)) > 1 { // the proxy may have verified another than we would read
		return "", fmt.Errorf("the header %s is given twice", header)
	}
	if isHost {
		site := url.URL{Host: cmp.Or(r.Header.Get(header), r.Host)}
		return strings.TrimSuffix(strings.ToLower(site.Hostname()), "."), nil
	}
	return r.Header.Get(header), nil
}

// costUnder charges the dearest request that the headers could mean. A proxy
// sets one kind, and passes on the others from the client.
func (r proxied) costUnder(p *policy.Policy) (cost algorithms.Amount, err error) {
	overrides := r.methodOverrides()
	if len(overrides) > 1 && p.HasCosts() { // applications differ on which one counts
		return cost, errors.New("the request overrides its method with more than one other")
	}
	methods, targets := r.lastValues("X-Forwarded-Method", "X-Original-Method"), r.lastValues("X-Forwarded-Uri", "X-Original-Uri", "X-Original-Url")
	if r.path != "" || methods == nil {
		methods = append(methods, r.Method)
	}
	if r.path != "" || targets == nil {
		targets = append(targets, r.path)
	}
	for _, method := range append(methods, overrides...) {
		for _, target := range targets {
			cost = cost.Max(p.CostOf(method, target))
		}
	}
	return cost, nil
}

// methodOverrides returns the different methods that the client asks the application to take in place of its own.
func (r proxied) methodOverrides() []string {
	values := slices.Concat(r.Header["X-Http-Method-Override"], r.Header["X-Http-Method"], r.Header["X-Method-Override"])
	return slices.Compact(strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Join(values, " "), ",", " "))))
}

// lastValues returns the last value of each header that is there.
func (r proxied) lastValues(names ...string) (found []string) {
	for _, name := range names {
		if values := r.Header[name]; len(values) > 0 {
			found = append(found, values[len(values)-1])
		}
	}
	return found
}

// clientAddress follows X-Forwarded-For from the right, for as long as it is a
// trusted proxy that speaks. What lies further left, the client may have written.
func (s site) clientAddress(r *http.Request) netip.Addr {
	client := endpoint.Peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		addr, ok := access.ParseHop(hop)
		addr = addr.Unmap().WithZone("")
		if !ok || !slices.ContainsFunc(s.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(client) }) {
			break
		}
		client = addr
	}
	return client
}
