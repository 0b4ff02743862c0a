package lua

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// directive is one of string.format's, such as %-5.2f.
type directive struct {
	flags, width, precision string // the precision with its point
	verb                    byte
}

// readDirective reads what follows a "%".
func readDirective(format string) (d directive, rest string) {
	take := func(allowed string, from, most int) string {
		end := from
		for end < min(from+most, len(format)) && strings.IndexByte(allowed, format[end]) >= 0 {
			end++
		}
		taken := format[:end]
		format = format[end:]
		return taken
	}
	const digits = "0123456789"
	d.flags, d.width = take("-+ #0", 0, 5), take(digits, 0, 2)
	if strings.HasPrefix(format, ".") {
		d.precision = take(digits, 1, 2)
	}
	if format != "" {
		d.verb, format = format[0], format[1:]
	}
	return d, format
}

func stringFormat(c Call) int {
	format, out := c.string(1), c.newBuilder()
	for argument := 2; ; argument++ {
		plain, rest, found := strings.Cut(format, "%")
		out.add(plain)
		if !found {
			return c.Return(out.value())
		}
		if strings.HasPrefix(rest, "%") {
			out.add("%")
			format, argument = rest[1:], argument-1
			continue
		}
		if argument > c.Count {
			c.badArgument(argument, "no value")
		}
		var d directive
		d, format = readDirective(rest)
		c.Spend(3 * formatSteps)
		out.add(d.format(c, argument))
	}
}

func (d directive) format(c Call, i int) string {
	switch d.verb {
	case 'd', 'i':
		return fmt.Sprintf(d.forGo('d'), Truncate(c.number(i)))
	case 'u', 'o', 'x', 'X':
		return d.formatUnsigned(c.number(i))
	case 'e', 'E', 'f', 'g', 'G':
		return d.formatFloat(c.number(i))
	case 'c':
		return d.pad(string([]byte{byte(Truncate(c.number(i)))}))
	case 'q':
		c.Spend(4*formatSteps + len(c.string(i)))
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
		c.raise("invalid format (width or precision too long)")
	}
	c.raise("invalid option '%%%c' to 'format'", d.verb)
	return ""
}

func (d directive) forGo(verb byte) string {
	return "%" + d.flags + d.width + d.precision + string(verb)
}

func (d directive) formatUnsigned(n float64) string {
	unsigned := uint64(Truncate(n))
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
