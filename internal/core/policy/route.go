package policy

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

// routeCost is what requests cost that match a method and a path. Either may be
// empty, and then matches all.
type routeCost struct {
	// path is as it was written.
	method, path string
	cost         algorithms.Amount

	// pattern is for a decoded path, once each of the parameters' segments has been put as its mark.
	pattern    casedPattern
	parameters []parameter
}

// parameter is a segment of a path that has a placeholder, such as :id or {id}.json.
type parameter struct {
	segment int
	pattern casedPattern
}

// casedPattern is a pattern as it was written, and in lower case.
type casedPattern struct{ exact, lowered []byte }

func newCasedPattern(text string) casedPattern {
	return casedPattern{[]byte(text), []byte(lower(text))}
}

// matches needs the text in lower case, if it ignores case.
func (p casedPattern) matches(text []byte, ignoresCase bool) bool {
	if ignoresCase {
		return glob.Match(p.lowered, text)
	}
	return glob.Match(p.exact, text)
}

const parameterMark = "\x00"

var (
	routeSyntax = regexp.MustCompile(`^(?:([A-Za-z-]+|\*)(?:\pZ+|$))?([/*].*)?$`)
	errRoute    = errors.New(`expected a method, a path or both, such as "POST /search" or "/reports/*"`)

	// These are as Express, OpenAPI, Go and Flask write them.
	placeholder     = regexp.MustCompile(`^:[\w-]+$|\{[\w-]+\}|<[\w:]+>`)
	restPlaceholder = regexp.MustCompile(`/(\{\w+\.\.\.\}|\{\*\w+\}|<path:\w+>)$`)
	escape          = regexp.MustCompile(`%[[:xdigit:]]{2}`)
)

func parseRoute(text string) (routeCost, error) {
	match := routeSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil || match[0] == "" {
		return routeCost{}, errRoute
	}
	route := routeCost{method: strings.TrimPrefix(match[1], "*"), path: match[2]}
	segments := strings.Split(restPlaceholder.ReplaceAllLiteralString(route.path, "/*"), "/")
	for i, written := range segments {
		segments[i] = escape.ReplaceAllStringFunc(placeholder.ReplaceAllLiteralString(written, "?*"), func(escaped string) string { return `\` + decode(escaped) })
		if placeholder.MatchString(written) {
			route.parameters, segments[i] = append(route.parameters, parameter{i, newCasedPattern(segments[i])}), parameterMark
		}
	}
	route.pattern = newCasedPattern(strings.Join(segments, "/"))
	return route, glob.Check([]byte(route.path))
}

// decode leaves a stray % as it is, where url.PathUnescape would give up on the whole path.
func decode(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	return escape.ReplaceAllStringFunc(path, func(escaped string) string {
		decoded, _ := url.PathUnescape(escaped)
		return decoded
	})
}

// lower changes only ASCII letters, as a pattern's bytes may not be UTF-8.
func lower(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return text
	}
	lowered := []byte(text)
	for i, b := range lowered {
		lowered[i] = usertext.Lower(b)
	}
	return string(lowered)
}

func (r routeCost) hasFinalSlash() bool { return strings.HasSuffix(r.path, "/") }

func (r *routeCost) takesMethod(method string) bool {
	return r.method == "" || strings.EqualFold(r.method, method)
}

// takesPath needs the path in lower case, if it ignores case.
func (r *routeCost) takesPath(path string, ignoresCase bool) bool {
	var room [128]byte
	marked, segment := room[:0], 0
	for _, p := range r.parameters {
		for ; segment < p.segment; segment++ {
			slash := strings.IndexByte(path, '/')
			if slash < 0 {
				return false
			}
			marked, path = append(marked, path[:slash+1]...), path[slash+1:]
		}
		value, _, _ := strings.Cut(path, "/")
		if !p.pattern.matches([]byte(value), ignoresCase) {
			return false
		}
		marked, path = append(marked, parameterMark...), path[len(value):]
	}
	return r.path == "" || r.pattern.matches(append(marked, path...), ignoresCase)
}
