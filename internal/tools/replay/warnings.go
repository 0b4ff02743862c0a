package replay

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// warnings say where the result looks like that of a misread log.
func (r *replay) warnings(log requestlog.Summary) []string {
	warnings := append([]string{}, log.Warnings...)
	if proxy, ok := r.subjects.onlyPrivateAddress(); ok && log.Warnings == nil {
		warnings = append(warnings, fmt.Sprintf("The only client address is %s, which is private and may be a proxy's. "+
			"If the log has the client's own address, name that field with --address.", requestlog.Text(proxy)))
	}
	if f := log.Fields; r.policy.HasCosts() && f.Cost == "" && !r.hasMatchedCost {
		warnings = append(warnings, fmt.Sprintf("No request matched any cost in the policy, so each cost %s. "+
			"Check the first request's method and path, and name their fields with --method and --path if they are wrong.", r.first.Cost))
	}
	if len(log.Services) > 1 {
		var names []string
		for _, service := range log.Services {
			names = append(names, service.String())
		}
		warnings = append(warnings, fmt.Sprintf("The log has requests of %s. One that passed through several of them is counted each time, so replay one service's log.",
			english.WordSeries(names, "and")))
	}
	return warnings
}

// onlyPrivateAddress returns the one subject that is an address, if it is private and
// made most of the requests.
func (set *subjects) onlyPrivateAddress() (name string, ok bool) {
	var lead int64 // its requests, less everyone else's
	for _, s := range set.all {
		host, _, _ := strings.Cut(s.name, "/")
		addr, err := netip.ParseAddr(host)
		switch {
		case err != nil:
			lead -= s.requests()
		case name != "" || !requestlog.IsPrivate(addr):
			return "", false
		default:
			name, lead = s.name, lead+s.requests()
		}
	}
	return name, lead > 0
}
