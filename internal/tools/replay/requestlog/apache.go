package requestlog

import (
	"cmp"
	"regexp"
	"strings"
)

// apacheDirective is a letter, after perhaps conditions on the status and an argument: %400,501{Referer}i.
var apacheDirective = regexp.MustCompile(`%[<>!,\d]*(?:\{([^}]*)\})?[<>]?(\^t[io]|[A-Za-z%])`)

// apacheNames and apachePrefixes name a directive's field as nginx names the same thing.
var (
	apacheNames = map[string]string{
		"a": "remote_addr", "h": "remote_host", "u": "remote_user", "r": "request", "m": "request_method", "U": "uri", "q": "query",
		"s": "status", "v": "server_name", "V": "host", "b": "body_bytes_sent", "B": "body_bytes_sent", "O": "bytes_sent", "I": "request_length",
	}
	apachePrefixes = map[string]string{"i": "http_", "o": "sent_http_", "C": "cookie_", "e": "env_", "n": "note_"}
)

func (p *pattern) addApache(layout string) error {
	texts := apacheDirective.Split(layout, -1)
	p.addText(texts[0])
	for i, match := range apacheDirective.FindAllStringSubmatch(layout, -1) {
		if err := p.addDirective(match[0], match[1], match[2]); err != nil {
			return err
		}
		p.addText(texts[i+1])
	}
	return nil
}

func (p *pattern) addDirective(whole, argument, letter string) error {
	switch prefix := apachePrefixes[letter]; {
	case letter == "%":
		p.addText("%")
		return nil
	case letter == "t":
		return p.addTime(strings.TrimPrefix(strings.TrimPrefix(argument, "begin:"), "end:"))
	case prefix != "":
		return p.addVariable(newVariable(prefix + strings.ToLower(strings.ReplaceAll(argument, "-", "_"))))
	case argument != "": // such as %{c}a, which is the proxy
		return p.addVariable(newVariable(whole))
	case letter == "h":
		return p.addVariable(variable{name: apacheNames[letter], shape: ipAddress})
	}
	return p.addVariable(newVariable(cmp.Or(apacheNames[letter], whole)))
}

// addTime joins the parts of a time that is written with several directives, as in
// %{%F %T}t.%{msec_frac}t.
func (p *pattern) addTime(argument string) error {
	spaces := strings.Count(argument, " ")
	switch last := len(p.variables) - 1; {
	case argument == "" || argument == "begin" || argument == "end":
		p.addText("[")
		err := p.addVariable(newVariable("time_local"))
		p.addText("]")
		return err
	case last >= 0 && p.variables[last].name == "time" && len(p.variables[last].after) <= 1 && strings.ContainsAny(argument, "%_"):
		v := &p.variables[last]
		v.spaces, v.after = v.spaces+strings.Count(v.after, " ")+spaces, ""
		return nil
	}
	return p.addVariable(variable{name: "time", spaces: spaces})
}
