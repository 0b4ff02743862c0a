package script

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// directive is one of string.format's, such as %-5.2f.
type directive struct {
	flags, width, precision string // the precision with its point
	verb                    byte
}

var directiveSyntax = regexp.MustCompile(`(?s)^([-+ #0]{0,5})(\d{0,2})(\.\d{0,2})?(.?)`)

func stringFormat(c call) int {
	format, out := c.string(1), c.newBuilder()
	for argument := 2; ; argument++ {
		plain, rest, found := strings.Cut(format, "%")
		out.add(plain)
		if !found {
			return c.returns(out.value())
		}
		if strings.HasPrefix(rest, "%") {
			out.add("%")
			format, argument = rest[1:], argument-1
			continue
		}
		if argument > c.GetTop() {
			c.badArgument(argument, "no value")
		}
		parts := directiveSyntax.FindStringSubmatch(rest)
		d := directive{flags: parts[1], width: parts[2], precision: parts[3], verb: (parts[4] + "\x00")[0]}
		out.add(d.format(c, argument))
		format = rest[len(parts[0]):]
	}
}

func (d directive) format(c call, i int) string {
	switch d.verb {
	case 'd', 'i':
		return fmt.Sprintf(d.forGo('d'), toInteger(c.number(i)))
	case 'u', 'o', 'x', 'X':
		return d.formatUnsigned(c.number(i))
	case 'e', 'E', 'f', 'g', 'G':
		return d.formatFloat(c.number(i))
	case 'c':
		return d.pad(string([]byte{byte(toInteger(c.number(i)))}))
	case 'q':
		return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`).Replace(c.string(i)) + `"`
	case 's':
		text := c.string(i)
		if d.precision != "" || len(text) < 100 { // when Lua 5.1 hands it to C's sprintf
			text, _, _ = strings.Cut(text, "\x00")
		}
		if d.precision != "" {
			most, _ := strconv.Atoi(d.precision[1:])
			text = text[:min(most, len(text))]
		}
		return d.pad(text)
	}
	if '0' <= d.verb && d.verb <= '9' {
		c.m.raise("invalid format (width or precision too long)")
	}
	c.m.raise("invalid option '%%%c' to 'format'", d.verb)
	return ""
}

func (d directive) forGo(verb byte) string {
	return "%" + d.flags + d.width + d.precision + string(verb)
}

func (d directive) formatUnsigned(n float64) string {
	unsigned := uint64(toInteger(n))
	if n >= 1<<63 && n < 1<<64 {
		unsigned = uint64(n)
	}
	if d.verb == 'u' {
		d.verb = 'd'
	}
	if unsigned == 0 {
		d.flags = strings.ReplaceAll(d.flags, "#", "")
	}
	d.flags = strings.NewReplacer("+", "", " ", "").Replace(d.flags) // C gives no sign to these
	return fmt.Sprintf(d.forGo(d.verb), unsigned)
}

func (d directive) formatFloat(n float64) string {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		text := formatNotFinite(n)
		if d.verb == 'E' || d.verb == 'G' {
			text = strings.ToUpper(text)
		}
		return d.pad(text)
	}
	if d.precision == "" {
		d.precision = ".6" // Go's default for %g is the shortest
	}
	return fmt.Sprintf(d.forGo(d.verb), n)
}

// pad counts bytes, where Go would count runes.
func (d directive) pad(text string) string {
	width, _ := strconv.Atoi(d.width)
	padding := strings.Repeat(" ", max(0, width-len(text)))
	if strings.Contains(d.flags, "-") {
		return text + padding
	}
	return padding + text
}
