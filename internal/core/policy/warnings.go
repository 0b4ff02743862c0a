package policy

import (
	"bytes"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

const (
	maxWarnings = 100
	// maxComparing bounds the bytes compared in looking for rules that hide others, of which a file can have millions of pairs.
	maxComparing = 1 << 28
)

// Warnings name the lines of the rules that are valid, and yet cannot do what they seem to.
func (s *Set) Warnings() []string { return s.warnings }

// warner collects them while a file is read.
type warner struct {
	warnings []string
	compared int
}

func (w *warner) warn(at yamlfile.Node, name, problem string) {
	if len(w.warnings) < maxWarnings {
		if text := at.Errorf("%q %s", name, problem).Error(); !slices.Contains(w.warnings, text) {
			w.warnings = append(w.warnings, text)
		}
	}
}

// hides reports true only if the earlier pattern surely matches all that the later one does.
func (w *warner) hides(earlier, later []byte, earlierMatches func(text []byte) bool) bool {
	w.compared += (1 + len(earlier)) * (1 + len(later))
	fixed := later
	if i := bytes.IndexAny(later, wildcardMarks); i >= 0 {
		fixed = later[:i]
	}
	isOpenEnded := bytes.HasSuffix(earlier, []byte("*")) && !bytes.HasSuffix(earlier, []byte(`\*`))
	return w.compared < maxComparing && (len(fixed) == len(later) || isOpenEnded) && earlierMatches(fixed)
}

var (
	usualMethods = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE")
	// In lower case, these are likelier to be paths.
	rareMethods = strings.Fields("QUERY PURGE SEARCH REPORT PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK")

	hasQuery = regexp.MustCompile(`\?.*[=&]|\?\*?$|#`)
	// It leaves out what is escaped. [id] is as Next.js writes one, and here stands for an i or a d.
	hasPlaceholder   = regexp.MustCompile(`/:|[^\\][{}<>]|/\[(\.\.\.\w+|\w*(?i:id|slug|name))\]`)
	looksLikeNetwork = regexp.MustCompile(`^(\d+(\.\d+){1,3}|[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*)/\d+$`)
)

func (w *warner) checkRoute(e yamlfile.Entry, route *routeCost, earlier []routeCost) {
	isHiddenBy := func(first routeCost) bool {
		matches := func(path []byte) bool { return first.takesPath(string(path), false) }
		return first.takesMethod(route.method) && (first.path == "" || first.path == route.path || w.hides(first.pattern.exact, route.pattern.exact, matches))
	}
	beforeParameter, _, hasParameter := bytes.Cut(route.pattern.exact, []byte(parameterMark))
	switch {
	case route.method != "" && !slices.Contains(usualMethods, strings.ToUpper(route.method)) && !slices.Contains(rareMethods, route.method):
		w.warn(e.Key, e.Name, "is read as a method that hardly any request has: a path begins with /")
	case hasQuery.MatchString(route.path):
		w.warn(e.Key, e.Name, "never applies to a query, since only the path is matched, and ? stands for any one character")
	case hasPlaceholder.Match(route.pattern.exact), hasParameter && bytes.ContainsRune(beforeParameter, '*'):
		w.warn(e.Key, e.Name, "has a placeholder that is not understood: write :name or {name} for one segment, before any *")
	case w.compared < maxComparing && slices.ContainsFunc(earlier, isHiddenBy):
		w.warn(e.Key, e.Name, "never applies, since an earlier cost matches first: move it up")
	}
}

// checkOverride comes before the override is added. A network is not hidden by a name's pattern under
// a policy with anonymous limits, but belongs before it under any.
func (w *warner) checkOverride(e yamlfile.Entry, earlier *patterns[*Replacement]) {
	network, isNetwork := access.ParseNetwork(e.Name)
	isHidden := slices.ContainsFunc(earlier.wildcards.all, func(first wildcard) bool {
		return w.compared < maxComparing && w.hides(first.pattern, []byte(e.Name), func(name []byte) bool { return glob.Match(first.pattern, name) })
	})
	switch {
	case isNetwork && earlier.firstAround(network) != noMatch:
		w.warn(e.Key, e.Name, "never applies to an address, since an earlier network contains it: move it up")
	case isHidden:
		w.warn(e.Key, e.Name, "is hidden by an earlier override, which matches first: move it up")
	}
	w.checkNetwork(e.Key, e.Name)
}

func (w *warner) checkNetwork(at yamlfile.Node, name string) {
	if _, err := netip.ParsePrefix(name); err != nil && looksLikeNetwork.MatchString(name) {
		w.warn(at, name, "is not a valid CIDR block, so it matches no address")
	}
}

// checkExempt is for a policy whose overrides and exemptions have been read.
func (w *warner) checkExempt(at yamlfile.Node, p *Policy) {
	for _, override := range p.overrides.values {
		w.compared += 64 * (1 + len(p.exempt.wildcards.all))
		if w.compared >= maxComparing {
			return
		}
		if _, isExempt := p.exempt.match([]byte(override.Name), true); isExempt && !strings.ContainsAny(override.Name, wildcardMarks) {
			w.warn(at, p.Shown(override.Name), "is exempt, so its override never applies")
		}
	}
}

// checkGuessable is for a policy whose header and exemptions have been read.
func (w *warner) checkGuessable(at yamlfile.Node, p *Policy) {
	const shortestKey = 16
	for i := 0; p.IsSecret && p.VisitorsNameThemselves && i < len(p.exempt.written) && w.compared < maxComparing; i++ {
		name := p.exempt.written[i]
		w.compared += 64
		if _, isNetwork := access.ParseNetwork(name); !isNetwork && len(name) < shortestKey {
			w.warn(at, name, "is exempt, and so is any visitor who guesses it as "+p.SubjectHeader+": exempt an address, or a long random key")
		}
	}
}

// unforwardedHeaders are about one connection, or are the proxy's own.
var unforwardedHeaders = strings.Fields("connection content-length keep-alive proxy-authorization te trailer transfer-encoding upgrade x-rlserver-authorization")

func (w *warner) checkHeader(at yamlfile.Node, name string) {
	if slices.Contains(unforwardedHeaders, strings.ToLower(name)) {
		w.warn(at, name, "is not a header that a proxy passes on from its client")
	}
}
