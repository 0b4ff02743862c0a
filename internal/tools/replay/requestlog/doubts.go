package requestlog

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const maxProxiesShown = 3

// doubts counts the anonymous requests whose address may not be their client's.
type doubts struct {
	requests int64
	// relayed are from a hop that is not trusted, and that names another before it. proxies are the first such hops.
	relayed int64
	proxies []netip.Addr
	// unaddressed have some other text in place of an address.
	unaddressed int64
}

func (d *doubts) addClient(client netip.Addr, isRelay bool) {
	d.requests++
	if !isRelay {
		return
	}
	d.relayed++
	if len(d.proxies) < maxProxiesShown && !slices.Contains(d.proxies, client) {
		d.proxies = append(d.proxies, client)
	}
}

func (d *doubts) addName(name string) {
	if name != "" {
		d.requests++
		d.unaddressed++
	}
}

// describeRelays is empty if there are none.
func (d *doubts) describeRelays() string {
	if d.relayed == 0 {
		return ""
	}
	var names []string
	for _, proxy := range d.proxies {
		names = append(names, proxy.String())
	}
	return fmt.Sprintf("%d of %d requests came through a hop that names another client before it, such as %s",
		d.relayed, d.requests, strings.Join(names, ", "))
}

// check refuses a log whose figures turn on whether its last hops are proxies, which no log can prove.
func (d *doubts) check(options Options) error {
	if options.TrustedProxies != nil || 2*d.relayed <= d.requests {
		return nil
	}
	return fmt.Errorf("the client is %w: %s\n"+
		"List your balancers and your CDN's networks with --trusted-proxies, as for the server. "+
		"If those hops are the clients, give --trusted-proxies none", errAmbiguous, d.describeRelays())
}

// warnings passes over a few relayed requests, which any site has from forgers and from its visitors' own proxies.
func (d *doubts) warnings(addressField Text, options Options) (warnings []string) {
	const fewInAHundred = 5
	trustsNone := options.TrustedProxies != nil && len(options.TrustedProxies) == 0
	if !trustsNone && 100*d.relayed > fewInAHundred*d.requests {
		warnings = append(warnings, d.describeRelays()+
			". Each was counted under that hop. If it is your balancer or CDN, list it in --trusted-proxies.")
	}
	if 2*d.unaddressed > d.requests {
		warnings = append(warnings, fmt.Sprintf("Most values of '%s' are no IP address, so none of the policy's "+
			"networks can match them. If another field has the address, name it with --address.", addressField))
	}
	return warnings
}
