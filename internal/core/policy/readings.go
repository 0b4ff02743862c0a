package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxReadingBytes bounds a path's length times the number of its readings. Each is matched against
// every route, and a proxy that fails open lets a request pass if that takes too long.
const maxReadingBytes = 16 << 10

var (
	pathParameters = regexp.MustCompile(`;[^/]*`)
	slashEscaper   = strings.NewReplacer("%2F", "%252F", "%2f", "%252f")
)

// pathOf returns the path of a request's target, which may have a query, or be a URL, with or without its scheme.
func pathOf(target string) string {
	sent := target
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		sent = target[:end]
	}
	if scheme, rest, ok := strings.Cut(sent, "://"); ok && !strings.Contains(scheme, "/") {
		_, sent, _ = strings.Cut(rest, "/")
		return "/" + sent
	}
	if slash := strings.IndexByte(sent, '/'); slash > 0 && hostName.MatchString(sent[:slash]) {
		return sent[slash:]
	}
	return sent
}

// hostName is how a URL with no scheme starts. A single word could as well be a path's first segment.
var hostName = regexp.MustCompile(`^(?i:localhost|[^.].*[.:].+)$`)

func hasOneReading(sent string) bool {
	return len(sent) <= maxReadingBytes && !strings.ContainsAny(sent, `%;\`) && !strings.Contains(sent, "/.") && !strings.Contains(sent, "//")
}

// readingsOf returns what servers may take a path for, or nil if that is too much.
func readingsOf(sent string) []string {
	if len(sent) > maxReadingBytes {
		return nil
	}
	readings := []string{sent}
	for _, ways := range readingSteps {
		var next []string
		for _, reading := range readings {
			next = append(next, ways(reading)...)
		}
		slices.Sort(next)
		readings = slices.Compact(next)
		if len(readings)*len(sent) > maxReadingBytes {
			return nil
		}
	}
	return readings
}

// readingSteps are the steps at which servers differ. Each returns what they may make of a path.
var readingSteps = [...]func(string) []string{
	withAndWithoutParameters,
	func(p string) []string {
		return []string{decode(slashEscaper.Replace(p)), decode(p), decode(decode(p))}
	},
	func(p string) []string { return []string{p, strings.ReplaceAll(p, `\`, "/")} },
	withAndWithoutParameters,
	func(p string) []string { return []string{p, withoutDots(p), tidy(p)} },
}

// withAndWithoutParameters is for Java's servers, which drop ;parameters before or after they decode.
func withAndWithoutParameters(p string) []string {
	return []string{p, pathParameters.ReplaceAllLiteralString(p, "")}
}

// withoutDots resolves . and .. as RFC 3986 does, to which an empty segment is one like any other.
// The method of url.URL that does so takes quadratic time.
func withoutDots(p string) string {
	var kept []string
	for segment := range strings.SplitSeq(p, "/") {
		if segment == ".." && len(kept) > 1 {
			kept = kept[:len(kept)-1]
		} else if segment != ".." && segment != "." {
			kept = append(kept, segment)
		}
	}
	if strings.HasSuffix(p, "/.") || strings.HasSuffix(p, "/..") {
		kept = append(kept, "")
	}
	return strings.Join(kept, "/")
}

// tidy merges slashes before it resolves dots, and keeps a final slash.
func tidy(p string) string {
	cleaned := path.Clean(p)
	if cleaned != "/" && strings.HasSuffix(withoutDots(p), "/") {
		return cleaned + "/"
	}
	return cleaned
}
