package requestlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The usual names of fields, as plainName writes them.
var (
	timeNames = strings.Fields(`time timestamp ts datetime date timelocal timeiso8601 msec epoch unixtime
		timems timestampms timeutc timestamputc eventtime starttime createdat`)
	subjectNames = strings.Fields("subject user userid username remoteuser apikey key client clientid account accountid customer customerid tenant tenantid")
	addressNames = strings.Fields("address ip ipaddress addr remoteaddr remoteaddress remoteip clientip clientaddr clientaddress sourceip srcip")
	clientNames  = slices.Concat(subjectNames, addressNames)

	// Where a log has several of these they agree, so the first that a line fills in will do.
	methodNames      = strings.Fields("method requestmethod httpmethod verb")
	pathNames        = append(strings.Fields("requesturi uri requestpath urlpath path url requesturl endpoint"), requestLineNames...)
	requestLineNames = strings.Fields("request requestline")

	// forwardedNames are those of the headers in which a proxy names its client.
	forwardedNames = strings.Fields(`forwardedfor xforwardedfor httpxforwardedfor requestxforwardedfor csxforwardedfor xff
		xrealip httpxrealip cfconnectingip httpcfconnectingip`)

	requestParent = regexp.MustCompile(`(?i)(req|request|http|url)$`)
)

// plainName makes the same of "Client IP", client_ip and clientIp.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func columnsWhere(fields []string, matches func(field string) bool) (found []column) {
	for i, field := range fields {
		if matches(field) {
			found = append(found, column(i))
		}
	}
	return found
}

// named returns the fields with a name: as it is spelt or, failing that, in any spelling.
func named(fields []string, name string) []column {
	if exact := columnsWhere(fields, func(field string) bool { return field == name }); exact != nil {
		return exact
	}
	return columnsWhere(fields, func(field string) bool { return plainName(field) == plainName(name) })
}

// usuallyNamed returns the fields that have one of the names, whole or after their last dot.
func usuallyNamed(fields, names []string) []column {
	return columnsWhere(fields, func(field string) bool {
		return slices.Contains(names, plainName(field)) || slices.Contains(names, plainName(field[strings.LastIndex(field, ".")+1:]))
	})
}

// inOrderOf returns the fields that have one of the usual names, those with the earliest
// first. Those that seem to be about something else come last.
func inOrderOf(fields, names []string) []column {
	var own, others []column
	for i := range names {
		for _, c := range usuallyNamed(fields, names[i:i+1]) {
			switch {
			case slices.Contains(own, c) || slices.Contains(others, c):
			case isAboutRequest(fields[c]):
				own = append(own, c)
			default:
				others = append(others, c)
			}
		}
	}
	return append(own, others...)
}

// isAboutRequest holds for path and http.path, but not for file.path or auth.method.
func isAboutRequest(field string) bool {
	dot := strings.LastIndex(field, ".")
	return dot < 0 || requestParent.MatchString(field[:dot])
}

// spelt returns the fields that have exactly the names in a list, in the list's order.
func spelt(fields []string, list string) (found []column) {
	for name := range strings.FieldsSeq(list) {
		if i := slices.Index(fields, name); i >= 0 {
			found = append(found, column(i))
		}
	}
	return found
}

func listNames(names []string) string {
	const maxListed = 30
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > maxListed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(quoted, ", ")
}
