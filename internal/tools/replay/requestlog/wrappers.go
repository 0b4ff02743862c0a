package requestlog

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// wrapper is what a container's runtime or a collector puts around each line of a log.
type wrapper struct {
	name string
	// open returns what is inside a line, if the line has this wrapper.
	open func(text string) (content, bool)
}

// content is what a wrapper holds and says.
type content struct {
	text     string
	service  string
	isStderr bool
	// isPartial says that the line goes on in the next of its stream.
	isPartial bool
}

const (
	composeName = "Compose's prefix"

	isoTime    = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`
	isoZone    = `(?:Z|[+-]\d\d:?\d\d)`
	anyISOTime = isoTime + `(?:\.\d+)?` + isoZone
	colour     = `(?:\x1b\[[\d;]*m)*`
	// replica follows a service's name: web-1 in Compose, and web.1.task@node in Swarm.
	replica = `(?:[-_]\d+|(?:\.\w+){2}@\S+)`
)

// wrappers are tried in this order, and again on what each holds.
var wrappers = []wrapper{
	{"Docker's json-file", openDocker},
	{"CRI", prefix(anyISOTime + ` (?:stdout|(?P<stderr>stderr)) (?:F|(?P<partial>P))(?::\S*)?(?: |$)`)},
	{composeName, prefix(colour + `(?P<service>\d*[A-Za-z][\w.-]*?)` + replica + `? +\|` + colour + `(?: |$)` + colour)},
	{"kubectl's prefix", prefix(`\[pod/[^/\s]+/(?P<service>[^\]\s]+)\] `)},
	{"syslog", prefix(`(?:<\d+>)?(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|` + anyISOTime + `) (?:\S+ )?(?P<service>[A-Za-z][\w./-]*)(?:\[\d+\])?: `)},
	{"syslog", prefix(`<\d+>1 \S+ \S+ (?P<service>\S+) \S+ \S+ (?:-|(?:\[[^\]]*\])+) `)}, // as in RFC 5424
	// docker logs and kubectl logs always write nine decimals, which servers do not.
	{"timestamps", prefix(isoTime + `\.\d{9}` + isoZone + `(?: |$)`)},
}

// prefix opens lines that start with an expression. Its groups may be named service,
// stderr and partial.
func prefix(expression string) func(string) (content, bool) {
	// A server has no use for it, so it is not compiled at the start.
	start := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + expression) })
	return func(text string) (content, bool) {
		match := start().FindStringSubmatch(text)
		if match == nil {
			return content{}, false
		}
		group := func(name string) string {
			if i := start().SubexpIndex(name); i >= 0 {
				return match[i]
			}
			return ""
		}
		return content{text: text[len(match[0]):], service: group("service"), isStderr: group("stderr") != "", isPartial: group("partial") != ""}, true
	}
}

// dockerPartSize is where Docker divides a long line. Only its last part has a line's end.
const dockerPartSize = 16 << 10

// openDocker leaves alone an object with any further field, which may be the subject.
func openDocker(text string) (c content, ok bool) {
	if !isJSONObject(text) {
		return c, false
	}
	for key, value := range gjson.Parse(text).ForEach {
		switch key.Str {
		case "log":
			c.text, ok = value.Str, value.Type == gjson.String
		case "stream":
			c.isStderr = value.Str == "stderr"
		case "time", "attrs":
		default:
			return c, false
		}
	}
	c.isPartial = len(c.text) >= dockerPartSize && !strings.HasSuffix(c.text, "\n")
	return c, ok
}
