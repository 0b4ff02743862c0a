package endpoint

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// Why a browser's request is refused.
var (
	errForeignHost = errors.New("with no password, this answers only to localhost or an IP address: a name could be another site's")
	errCrossSite   = errors.New("a browser sent this request from another site's page")
)

// Hosts are the names under which a route answers while there is no password.
type Hosts bool

// OwnHosts are localhost and IP addresses. AnyHost is for what programs call by a service's name.
const (
	AnyHost  Hosts = true
	OwnHosts Hosts = false
)

// isForeignHost reports whether somebody else's DNS could have pointed the request's host at us,
// which would make their pages count as ours. That matters where there is no password.
func (x *Exchange) isForeignHost() bool {
	host := string(x.Request.Header.Host())
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	isLocal := err == nil || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
	return x.User == access.Anyone && x.Backend.Gate.IsProtected && !isLocal
}

// isCrossSite reports whether another site's page has made a browser send a request that may change something.
func (x *Exchange) isCrossSite() bool {
	site, origin := x.Header("Sec-Fetch-Site"), x.Header("Origin")
	if site == nil && origin == nil { // it is not from a browser
		return false
	}
	return new(http.CrossOriginProtection).Check(&http.Request{
		Method: string(x.Method()), Host: string(x.Request.Header.Host()), URL: new(url.URL),
		Header: http.Header{"Sec-Fetch-Site": {string(site)}, "Origin": {string(origin)}},
	}) != nil
}
