package requestlog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// chooseAddress settles lines that start with two addresses. Both formats read those: the first may be
// X-Forwarded-For before a proxy's address, or the server's own before the client's.
//
// The client is not the one that is private or trusted in every line. How much each varies proves nothing.
func chooseAddress(sample []line, hostFirst, forwardedFirst fit, options Options) (format, error) {
	fields := forwardedFirst.fields()
	first, second := spelt(fields, "forwarded_for")[0], spelt(fields, "address")[0]
	switch given := cmp.Or(options.Address, options.Subject); {
	case slices.Contains(named(fields, given), first):
		return forwardedFirst.format, nil
	case options.Address != "" || slices.Contains(named(fields, given), second):
		return hostFirst.format, nil
	}
	var differing line
	firstIsInside, secondIsInside := true, true
	for _, l := range sample {
		if forwardedFirst.load(l.text) != nil {
			continue
		}
		a, hasFirst := lastHop(forwardedFirst.value(first))
		b, hasSecond := lastHop(forwardedFirst.value(second))
		isList := strings.Contains(forwardedFirst.value(second), ",") // which no proxy's own address is
		switch {
		case !hasSecond: // one address, and a user's name with a space
		case !hasFirst: // a header may be missing, but a server always has an address
			return forwardedFirst.format, nil
		case a != b:
			differing = l
			firstIsInside = firstIsInside && options.isInside(a)
			secondIsInside = secondIsInside && options.isInside(b) && !isList
		}
	}
	switch hasHostNames := hostFirst.lines > forwardedFirst.lines; {
	case secondIsInside && !firstIsInside:
		return forwardedFirst.format, nil
	case firstIsInside && !secondIsInside, hasHostNames, differing.number == 0:
		return hostFirst.format, nil
	}
	return format{}, fmt.Errorf("the client is %w, since lines start with two addresses: %s\n"+
		"Give --address forwarded_for if it is the first, or --address address if it is the second",
		errAmbiguous, options.show(differing))
}

func (o *Options) isInside(addr netip.Addr) bool {
	isTrusted := func(network netip.Prefix) bool { return network.Contains(addr.Unmap()) }
	return IsPrivate(addr) || slices.ContainsFunc(o.TrustedProxies, isTrusted)
}
