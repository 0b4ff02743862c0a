package requestlog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// directiveStart is what comes before the format in a line of a server's configuration.
	directiveStart = regexp.MustCompile(`^\s*(log_format\s+\S+(\s+escape=\w+)?|(?i:LogFormat))\s+`)
	quotedString   = regexp.MustCompile(`(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|#[^\n]*`)
	configEscapes  = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", "\\\n", "", `\n`, "")

	nginxVariable = regexp.MustCompile(`\$(\w+)|\$\{(\w+)\}`)
)

// givenFormat reads a log by the format string that its server wrote it with.
func givenFormat(text string) (format, error) {
	p, err := parseLogFormat(text)
	if err != nil {
		return format{}, fmt.Errorf("--log-format: %w", err)
	}
	// As in the formats that are known, a proxy's header is the client's address if it comes first.
	addresses := slices.DeleteFunc(p.fields(), func(name string) bool {
		return name != "remote_addr" && name != "remote_host" && !slices.Contains(forwardedNames.names, plainName(name))
	})
	return format{p, declaration{
		name: "given", time: "msec time time_iso8601 time_local", address: strings.Join(addresses, " "),
		method: "request_method", path: "request_uri request uri", unescape: unescapeBackslashes,
	}}, nil
}

// countGivenRequests returns how many of the lines are requests in the format that was given.
// What is wrong with the options is reported later, when the log is read.
func countGivenRequests(sample []line, options Options) (count int) {
	f, err := givenFormat(options.LogFormat)
	if err != nil {
		return 0
	}
	c, _ := findColumns(f, options)
	times := newTimeParser(options)
	for _, l := range sample {
		if f.load(l.text) != nil {
			continue
		}
		if _, err := c.request(&f, times); err == nil || errors.Is(err, errAmbiguous) {
			count++
		}
	}
	return count
}

// parseLogFormat takes the format of nginx or Apache, alone or in its whole directive.
func parseLogFormat(text string) (p *pattern, err error) {
	switch start := directiveStart.FindString(text); {
	case start != "" && !strings.ContainsAny(text, `'"`): // one with no space needs no quotes
		text = strings.TrimRight(text[len(start):], "; \n")
	case start != "" || strings.HasPrefix(text, "'") || quotedString.FindString(text) == text:
		text = joinStrings(text[len(start):])
	}
	text, p = configEscapes.Replace(text), new(pattern)
	if nginxVariable.MatchString(text) {
		err = p.addNginx(text)
	} else {
		err = p.addApache(text)
	}
	if err == nil && len(p.variables) == 0 {
		err = errors.New("it has no variable, such as nginx's $remote_addr or Apache's %h: put it in single quotes, or the shell takes them out")
	}
	return p, err
}

// joinStrings leaves out comments, and whatever else is between the quoted strings.
func joinStrings(text string) string {
	var joined strings.Builder
	for _, match := range quotedString.FindAllStringSubmatch(text, -1) {
		joined.WriteString(match[1] + match[2])
	}
	return joined.String()
}

func (p *pattern) addNginx(layout string) error {
	texts := nginxVariable.Split(layout, -1)
	p.addText(texts[0])
	for i, match := range nginxVariable.FindAllStringSubmatch(layout, -1) {
		if err := p.addVariable(newVariable(strings.ToLower(match[1] + match[2]))); err != nil {
			return err
		}
		p.addText(texts[i+1])
	}
	return nil
}

// mustParseLayout is for the layouts of textFormats.
func mustParseLayout(layout, optional string) *pattern {
	p := new(pattern)
	if err := p.addNginx(layout + optional); err != nil {
		panic(err)
	}
	p.required = strings.Count(layout, "$")
	return p
}
